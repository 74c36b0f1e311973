// The backward pass. A task owns a few small planes, or a slab of a large one. It clears them and
// adds to them in output order; the clearing is most of the time.
#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/scratch.h"
#include "cpu/dense_planes.h"
#include "cpu/isa.h"
#include "cpu/stream.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/pooling/adaptive_max_pool3d/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/adaptive_max_pool3d/cpu_backward.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

// Outputs are checked this many at a time, and skipped together if none is in a slab.
constexpr int64_t kChunk = 1024;

// Small enough to be in cache still when the additions come.
constexpr int64_t kCachedVoxels = int64_t{1} << 16;

// With more than this, a half type is rounded a voxel at a time rather than a slab at a time.
constexpr int64_t kSparseVoxelsPerOutput = 24;

// The least and the greatest.
template <class Index>
std::pair<int64_t, int64_t> extremes(const Index* indices, Range outputs) {
  Index lowest = std::numeric_limits<Index>::max();
  Index highest = std::numeric_limits<Index>::min();
  for (int64_t o = outputs.begin; o < outputs.end; ++o) {
    lowest = std::min(lowest, indices[o]);
    highest = std::max(highest, indices[o]);
  }
  return {lowest, highest};
}

// The outputs of all planes, end to end, and the voxels that each chunk of them reaches.
template <class R, class Index>
class Outputs {
 public:
  Outputs(const ConstTable& grads, const ConstTable& indices, int64_t voxels, bool aliased,
          const Check& check, const Context& context)
      : per_plane_(indices.rows()),
        grads_(grads, aliased, context),
        indices_(indices, aliased, context),
        chunks_{indices.elements(), kChunk},
        index_ranges_(context, chunks_.count()) {
    Team(context, indices.elements()).for_each(chunks_.count(), [&](int64_t chunk, int /*thread*/) {
      const auto [lowest, highest] = extremes(indices_.data(), chunks_[chunk]);
      if (lowest < 0 || highest >= voxels) {
        check.bad_index("indices", 0, voxels, lowest < 0 ? lowest : highest);
      }
      index_ranges_[chunk] = {lowest, highest + 1};
    });
  }

  // Calls `visit(offset, grad)` for each of a plane's outputs whose index falls in `slab`.
  template <class Visit>
  HWY_INLINE void for_each(int64_t plane, Range slab, const Visit& visit) const {
    const R* grads = grads_.data();
    const Index* indices = indices_.data();
    const int64_t last = (plane + 1) * per_plane_;
    for (int64_t begin = plane * per_plane_, end = 0; begin < last; begin = end) {
      end = std::min(round_up(begin + 1, kChunk), last);
      const Range index_range = index_ranges_[begin / kChunk];
      if (slab.begin <= index_range.begin && index_range.end <= slab.end) {
        HWY_UNROLL(4)
        for (int64_t o = begin; o < end; ++o) visit(indices[o] - slab.begin, grads[o]);
      } else if (slab.begin < index_range.end && index_range.begin < slab.end) {
        for (int64_t o = begin; o < end; ++o) {
          const auto offset = static_cast<uint64_t>(indices[o] - slab.begin);
          if (offset < static_cast<uint64_t>(slab.size())) visit(offset, grads[o]);
        }
      }
    }
  }

  HWY_INLINE void add_to(R* sums, int64_t plane, Range slab) const {
    for_each(plane, slab, [sums](int64_t offset, R grad) { sums[offset] += grad; });
  }

  // Converts only the voxels that have a gradient. `to` is already zero.
  template <class T>
  HWY_INLINE void round_into(T* to, R* sums, int64_t plane, Range slab) const {
    const hn::CappedTag<R, 1> one;
    for_each(plane, slab, [sums](int64_t offset, R /*grad*/) { sums[offset] = 0; });
    add_to(sums, plane, slab);
    for_each(plane, slab, [&](int64_t offset, R /*grad*/) HWY_ATTR {
      store(hn::Set(one, sums[offset]), one, to + offset);
    });
  }

 private:
  int64_t per_plane_;
  DensePlanes<R> grads_;
  DensePlanes<Index> indices_;
  Pieces chunks_;
  Scratch<Range> index_ranges_;
};

template <class T, class Index>
void gradient_as(const ConstTable& grad_output, const ConstTable& indices, const Table& grad_input,
                 bool aliased, const Check& check, const Context& context) {
  using R = Real<T>;
  const int64_t voxels = grad_input.rows();
  const Outputs<R, Index> outputs(grad_output, indices, voxels, aliased, check, context);

  const Team team(context, grad_input.elements() / 4 + 2 * grad_output.elements());
  const bool direct =
      grad_input.is_planar() && !worth_streaming_in_order(grad_input.data(), grad_input.bytes());
  const bool in_place = direct && std::is_same_v<T, R>;
  const bool sparse = direct && !in_place && indices.rows() < voxels / kSparseVoxelsPerOutput;
  const int64_t planes = grad_input.batches() * grad_input.columns();
  // Indices in no order make every slab read them all, so there must not be too many slabs.
  const int64_t for_cache = in_place ? 1 : std::min<int64_t>(ceil_div(voxels, kCachedVoxels), 64);
  const auto slabs = Pieces::at_most(std::max(for_cache, team.tasks_wanted() / planes), voxels);
  const int64_t together = std::min(kCachedVoxels / 8 / voxels, planes / team.tasks_wanted());
  const Pieces groups{grad_input.columns(), slabs.count() > 1 ? 1 : std::max<int64_t>(together, 1)};
  const int64_t tasks = grad_input.batches() * groups.count() * slabs.count();
  const Scratch<R> scratch(context, in_place ? 0 : std::min<int64_t>(team.size(), tasks),
                           groups[0].size() * slabs.step);

  team.for_each(tasks, [&](int64_t task, int thread) HWY_ATTR {
    const int64_t batch = task / slabs.count() / groups.count();
    const Range channels = groups[task / slabs.count() % groups.count()];
    const Range slab = slabs[task % slabs.count()];
    void* to = grad_input.at(batch, slab.begin).from(0, channels.begin).data;
    R* sums = in_place ? static_cast<R*>(to) : scratch.row(thread);
    std::memset(sparse ? to : sums, 0,
                channels.size() * slab.size() * (sparse ? sizeof(T) : sizeof(R)));
    for (int64_t c = 0; c < channels.size(); ++c) {
      const int64_t plane = batch * grad_input.columns() + channels.begin + c;
      if (sparse) {
        outputs.round_into(static_cast<T*>(to) + c * slab.size(), sums, plane, slab);
      } else {
        outputs.add_to(sums + c * slab.size(), plane, slab);
      }
    }
    if (!in_place && !sparse) {
      write_tile(grad_input, batch, slab, channels, column_major(sums, slab.size()));
    }
  });
}

void gradient(const ConstView& grad_output, const ConstView& indices, const View& grad_input,
              const Check& check, const Context& context) {
  const bool aliased = may_overlap(grad_input, grad_output) || may_overlap(grad_input, indices);
  with_float_type(grad_input.dtype, [&]<class T>(T) {
    with_index_type(indices.dtype, [&]<class Index>(Index) {
      gradient_as<T, Index>(ConstTable(grad_output, 1), ConstTable(indices, 1),
                            Table(grad_input, 1), aliased, check, context);
    });
  });
}

}  // namespace
}  // namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::pooling::adaptive_max_pool3d {

void gradient_on_cpu(const ConstView& grad_output, const ConstView& indices, const View& grad_input,
                     const Check& check, const Context& context) {
  VOXOPS_DISPATCH(gradient)(grad_output, indices, grad_input, check, context);
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d
#endif
