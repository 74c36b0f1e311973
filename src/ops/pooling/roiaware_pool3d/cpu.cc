// A BVH search lists a box's points in order, and each is then added or offered to its cell.
#include "ops/pooling/roiaware_pool3d/kernels.h"

#include <algorithm>
#include <array>
#include <span>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/real_rows.h"
#include "cpu/row_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/roiaware_pool3d/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/all_hits-inl.h"
#include "ops/pooling/roiaware_pool3d/gridded_box-inl.h"
#include "primitives/segment_reduce/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::roiaware_pool3d::HWY_NAMESPACE {
namespace {

using namespace geometry::bvh::HWY_NAMESPACE;
using namespace primitives::segment_reduce::HWY_NAMESPACE;

// A point that a cell uses.
struct Member {
  int32_t cell;
  int32_t point;
  int64_t place;  // among the cell's members
};

struct Members {
  std::span<const Member> all;  // by point
  const int32_t* counts;        // of each cell
};

template <class R>
class MemberSearch {
 public:
  MemberSearch(const Scene& scene, int64_t threads, const Context& context)
      : scene_(scene),
        points_(scene.points, 1, context),
        hits_(
            scene.points, scene.boxes.rows(), [this](int64_t box) { return box_at(box); }, threads,
            context),
        members_(context, threads, scene.points.rows()),
        counts_(context, threads, scene.cells()) {}

  // They last until this thread's next search.
  Members of(int64_t index, int thread) const {
    const GriddedBox<R> grid(box_at(index), scene_.grid);
    Member *first = members_.row(thread), *next = first;
    int32_t* counts = counts_.row(thread);
    std::fill_n(counts, scene_.cells(), 0);
    const int64_t limit = scene_.pooling.max_points;
    const std::span hits = hits_.inside(grid.box, thread);
    for (size_t done = 0; done < hits.size(); done += kTile) {
      const std::span some = hits.subspan(done, std::min(kTile, hits.size() - done));
      const std::array cells = locate(grid, some);
      for (size_t i = 0; i < some.size(); ++i) {
        if (counts[cells[i]] == limit) continue;
        *next++ = {cells[i], static_cast<int32_t>(some[i]), counts[cells[i]]++};
      }
    }
    return {{first, next}, counts};
  }

 private:
  static constexpr size_t kTile = 64;

  std::array<int32_t, kTile> locate(const GriddedBox<R>& grid,
                                    std::span<const int64_t> hits) const {
    using D = hn::ScalableTag<R>;
    const D d;
    std::array<std::array<R, kTile>, 3> xyz{};
    for (size_t i = 0; i < hits.size(); ++i) {
      const R* point = points_.first() + hits[i] * points_.stride();
      for (int axis = 0; axis < 3; ++axis) xyz[axis][i] = point[axis];
    }
    std::array<int32_t, kTile> cells;
    for (size_t i = 0; i < hits.size(); i += kLanes<D>) {
      const Triple<D> points{hn::LoadU(d, &xyz[0][i]), hn::LoadU(d, &xyz[1][i]),
                             hn::LoadU(d, &xyz[2][i])};
      hn::StoreU(grid.cell_of(d, points), Int32s<D>(), &cells[i]);
    }
    return cells;
  }

  Box<R> box_at(int64_t index) const {
    return {read_row<R, Box<R>::kFields>(scene_.boxes, 0, index), scene_.pooling.origin};
  }

  const Scene& scene_;
  RealRows<R> points_;
  AllHits<R, Box<R>> hits_;
  Scratch<Member> members_;
  Scratch<int32_t> counts_;
};

// `features` is the first row, from the leaders' first column.
template <class R>
void find_leaders(const Members& members, const R* features, int64_t stride,
                  const Leaders<R> leaders) {
  for (const auto [cell, point, place] : members.all) {
    leaders[cell].offer(Extremum::kMax, features + point * stride, point, place == 0);
  }
}

template <class R>
void find_means(const Members& members, const RealRows<R>& features, int64_t channels, R* cells) {
  for (const auto [cell, point, place] : members.all) {
    R* sums = cells + cell * channels;
    add_row(features.first() + point * features.stride(), channels, sums);
    if (place > 0 && place + 1 == members.counts[cell]) divide_row(sums, channels, place + 1);
  }
}

// About that of a box's search.
int64_t search_work(const Scene& scene) { return 256 + scene.points.rows() / 8 + scene.cells(); }

// A task is a box.
template <class R>
void pool(const Scene& scene, const Table& output, const Context& context) {
  const int64_t boxes = output.batches();
  const Team team(context, boxes * search_work(scene) + output.elements());
  const MemberSearch<R> search(scene, std::min<int64_t>(team.size(), boxes), context);
  const RealRows<R> features(scene.features, 1, context);
  fill_row_tiles<R>(output, scene.cells(), team, context,
                    [&](int64_t box, Range /*all*/, R* cells, int thread) {
                      const Members members = search.of(box, thread);
                      if (!scene.is_max()) {
                        return find_means(members, features, output.columns(), cells);
                      }
                      find_leaders(members, features.first(), features.stride(),
                                   {cells, nullptr, output.columns()});
                    });
}

// Adds what a box's members get, in the leaders' columns, to their rows of `sums`.
template <class T>
void add_gradients(const Members& members, const T* grads, int64_t stride,
                   const Leaders<Real<T>> leaders, Real<T>* sums, int64_t sums_stride) {
  const int64_t columns = leaders.columns;
  for (const auto [cell, point, place] : members.all) {
    const T* grad = grads + cell * stride;
    if (leaders.winners == nullptr) {
      add_share(grad, members.counts[cell], columns, sums + point * sums_stride);
    } else {
      add_won(grad, leaders[cell].winners, point, columns, sums + point * sums_stride);
    }
  }
}

// Boxes share points, so a task owns some channels, and takes the boxes in order.
template <class T>
void differentiate(const Scene& scene, const ConstTable& grad_output, const Table& to,
                   const Context& context) {
  using R = Real<T>;
  const int64_t boxes = grad_output.batches(), points = to.rows();
  const Team team(context, (boxes * search_work(scene) + points) * ceil_div(to.columns(), 16));
  const Pieces slices{to.columns(),
                      std::min(round_up(ceil_div(to.columns(), team.size()), 16), to.columns())};
  const MemberSearch<R> search(scene, slices.count(), context);
  const RealRows<R> features(scene.features, 1, context);
  const DenseRows grads(grad_output, context);
  const int64_t leading = scene.is_max() ? scene.cells() * slices.step : 0;
  const bool in_place = to.dtype() == kDType<R> && to.is_interleaved();
  if (in_place) fill_zeros(to, context);
  const Scratch<R> unrounded(context, in_place ? 0 : slices.count(), points * slices.step);
  const Scratch<R> best(context, slices.count(), leading);
  const Scratch<int64_t> winners(context, slices.count(), leading);
  team.for_each(slices.count(), [&](int64_t slice, int thread) {
    const auto [first, last] = slices[slice];
    const Leaders<R> leaders{best.row(thread), winners.row(thread), last - first};
    R* sums = in_place ? static_cast<R*>(to.data()) + first : unrounded.row(thread);
    const int64_t stride = in_place ? to.columns() : leaders.columns;
    if (!in_place) std::fill_n(sums, points * stride, R{0});
    for (int64_t box = 0; box < boxes; ++box) {
      team.checkpoint();
      const Members members = search.of(box, thread);
      if (scene.is_max()) {
        find_leaders(members, features.first() + first, features.stride(), leaders);
      }
      add_gradients(members, grads.first<T>(box) + first, grads.stride(), leaders, sums, stride);
    }
    if (!in_place) write_tile(to, 0, {0, points}, {first, last}, row_major(sums, stride));
  });
}

}  // namespace
}  // namespace voxops::ops::pooling::roiaware_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::pooling::roiaware_pool3d {

void pool_on_cpu(const Scene& scene, const Table& output, const Context& context) {
  with_real_type(output.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(pool<R>)(scene, output, context); });
}

void gradient_on_cpu(const Scene& scene, const ConstTable& grad_output, const Table& grad_features,
                     const Context& context) {
  with_float_type(grad_output.dtype(), [&]<class T>(T) {
    VOXOPS_DISPATCH(differentiate<T>)(scene, grad_output, grad_features, context);
  });
}

}  // namespace voxops::ops::pooling::roiaware_pool3d
#endif
