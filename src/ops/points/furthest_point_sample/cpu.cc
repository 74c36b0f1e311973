// Each BVH node records, for each child, the point below it that is furthest from all samples. A
// new sample descends only into children whose bounds are nearer to it than that distance, as no
// other can change. A task is one cloud.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/scratch.h"
#include "cpu/isa.h"
#include "cpu/ragged.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "geometry/bvh/bvh.h"
#include "ops/points/furthest_point_sample/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/points/furthest_point_sample/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/node-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::furthest_point_sample::HWY_NAMESPACE {
namespace {

using namespace geometry::bvh::HWY_NAMESPACE;

// The furthest of `count` points, a multiple of kFanout; ties go to the lowest id. `ids(d, i)`
// loads a vector of ids.
template <class R, class LoadIds>
HWY_INLINE Candidate<R> best_of(const R* distances, int64_t count, const LoadIds& ids) {
  const NodeTag<R> d;
  const Int32s<NodeTag<R>> ints;
  auto most = hn::Load(d, distances);
  for (int64_t i = kLanes<NodeTag<R>>; i < count; i += kLanes<NodeTag<R>>) {
    most = hn::Max(most, hn::Load(d, distances + i));
  }
  most = hn::MaxOfLanes(d, most);
  auto first = hn::Set(ints, kNoPoint);
  for (int64_t i = 0; i < count; i += kLanes<NodeTag<R>>) {
    const auto ties = mask_of_int32s(d, hn::Eq(hn::Load(d, distances + i), most));
    first = hn::IfThenElse(ties, hn::Min(first, ids(ints, i)), first);
  }
  return {hn::GetLane(most), hn::ReduceMin(ints, first)};
}

template <class R>
HWY_INLINE Candidate<R> best_of_node(const R* distances, const int32_t* ids) {
  return best_of(distances, kFanout,
                 [ids](auto d, int64_t i) HWY_ATTR { return hn::Load(d, ids + i); });
}

// A NaN distance changes nothing.
template <class D>
HWY_INLINE void update_min(D d, hn::Vec<D> distance, hn::TFromD<D>* nearest) {
  const auto before = hn::Load(d, nearest);
  hn::Store(hn::IfThenElse(hn::Lt(distance, before), distance, before), d, nearest);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the tree
template <class R>
class Sampler {
 public:
  static int64_t bytes(const BvhShape& shape) {
    return shape.slots() * sizeof(R) + shape.nodes() * sizeof(Furthest);
  }

  Sampler(const Bvh<R>& tree, std::byte* storage)
      : tree_(tree),
        nearest_(reinterpret_cast<R*>(storage)),
        furthest_(reinterpret_cast<Furthest*>(nearest_ + tree.slots())) {
    for (int64_t slot = 0; slot < tree.slots(); ++slot) {
      const auto finite = [&](int axis) { return std::isfinite(tree.coordinates(axis)[slot]); };
      nearest_[slot] =
          finite(0) && finite(1) && finite(2) ? -Candidate<R>::kExcluded : Candidate<R>::kExcluded;
    }
    start(tree.top(), 0);
  }

  // Returns the next sample.
  int32_t take(const std::array<R, 3>& sample) {
    const Candidate<R> best = update(sample, tree_.top(), 0);
    return best.distance == Candidate<R>::kExcluded ? 0 : best.id;
  }

 private:
  struct Furthest {
    std::array<R, kFanout> distances;
    std::array<int32_t, kFanout> ids;

    void set(int child, Candidate<R> best) {
      distances[child] = best.distance;
      ids[child] = best.id;
    }
  };

  HWY_INLINE Candidate<R> best_in(int64_t leaf) const {
    return best_of_node(nearest_ + leaf * kFanout, tree_.ids() + leaf * kFanout);
  }

  Candidate<R> start(int level, int64_t index) {
    Furthest& own = furthest_[tree_.node_offset(level, index)];
    for (int child = 0; child < kFanout; ++child) {
      const int64_t below = index * kFanout + child;
      const bool exists = tree_.node(level, index).min_id[child] != kNoPoint;
      own.set(child, !exists      ? Candidate<R>{}
                     : level == 0 ? best_in(below)
                                  : start(level - 1, below));
    }
    return best_of_node(own.distances.data(), own.ids.data());
  }

  Candidate<R> update(const std::array<R, 3>& sample, int level, int64_t index) {
    const BvhNode<R>& node = tree_.node(level, index);
    Furthest& own = furthest_[tree_.node_offset(level, index)];
    uint32_t reached = node_bits<R>([&](auto d, int64_t i) HWY_ATTR {
      return hn::Lt(squared_gap(d, broadcast(d, sample), load_bounds(d, node, i)),
                    hn::Load(d, &own.distances[i]));
    });
    for (; reached != 0; reached &= reached - 1) {
      const int child = std::countr_zero(reached);
      const int64_t below = index * kFanout + child;
      own.set(child, level == 0 ? update_leaf(sample, below) : update(sample, level - 1, below));
    }
    return best_of_node(own.distances.data(), own.ids.data());
  }

  HWY_INLINE Candidate<R> update_leaf(const std::array<R, 3>& sample, int64_t leaf) {
    const NodeTag<R> d;
    for (int64_t i = leaf * kFanout; i < (leaf + 1) * kFanout; i += kLanes<NodeTag<R>>) {
      update_min(d, squared_distance(d, sample, load_points(d, tree_, i)), nearest_ + i);
    }
    return best_in(leaf);
  }

  const Bvh<R> tree_;
  R* nearest_;  // each slot's squared distance to its nearest sample
  Furthest* furthest_;
};
// NOLINTEND(misc-no-recursion)

constexpr int64_t kStepsPerCheckpoint = 16;

template <class R>
void sample_points(const Sampling& job, const Context& context) {
  const Clouds& clouds = job.source;
  const Team team(context, 32 * clouds.total() + 256 * clouds.count() * job.count);
  const auto sort_bytes = [&](int64_t points) {
    return Bvh<R>::sort_workspace_bytes(points, job.count);
  };
  const Workspaces workspaces(context, team, clouds.count(), [&](int64_t cloud) {
    const int64_t points = clouds.rows(cloud).size();
    return Bvh<R>::bytes(points) +
           std::max(sort_bytes(points), Sampler<R>::bytes(BvhShape(points)));
  });
  team.for_each(clouds.count(), [&](int64_t cloud, int thread) {
    const Range rows = clouds.rows(cloud);
    Bvh<R> tree(workspaces.of(cloud, thread), rows.size());
    std::byte* workspace = workspaces.of(cloud, thread) + Bvh<R>::bytes(rows.size());
    tree.build(clouds.table(), rows, sort_bytes(rows.size()) > 0 ? workspace : nullptr);
    Sampler<R> sampler(tree, workspace);
    int64_t* samples = job.samples + cloud * job.count;
    const int64_t first_index = clouds.first_index(cloud);
    samples[0] = first_index;
    for (int64_t step = 1, last = 0; step < job.count; ++step) {
      if (step % kStepsPerCheckpoint == 0) team.checkpoint();
      last = sampler.take(read_row<R, 3>(clouds.table(), 0, rows.begin + last));
      samples[step] = first_index + last;
    }
  });
}

template <class R>
void sample_matrix(const Sampling& job, const Context& context) {
  const int64_t points = job.source.table().columns(), slots = round_up(points, kFanout),
                batches = job.source.count();
  const Team team(context, batches * points * job.count);
  const Scratch<R> storage(context, std::min<int64_t>(team.size(), batches), 2 * slots);
  team.for_each(batches, [&](int64_t batch, int thread) {
    const NodeTag<R> d;
    R* nearest = storage.row(thread);
    R* row = nearest + slots;
    std::fill_n(std::fill_n(nearest, points, -Candidate<R>::kExcluded), 2 * slots - points,
                Candidate<R>::kExcluded);
    int64_t* samples = job.samples + batch * job.count;
    samples[0] = 0;
    for (int64_t step = 1; step < job.count; ++step) {
      if (step % kStepsPerCheckpoint == 0) team.checkpoint();
      const int64_t last = batch * points + samples[step - 1];
      read_tile(job.source.table(), 0, {last, last + 1}, {0, points}, row_major(row, points));
      for (int64_t i = 0; i < slots; i += kLanes<NodeTag<R>>) {
        update_min(d, hn::Load(d, row + i), nearest + i);
      }
      samples[step] = best_of(nearest, slots, [](auto ints, int64_t i) HWY_ATTR {
                        return hn::Iota(ints, i);
                      }).id;
    }
  });
}

}  // namespace
}  // namespace voxops::ops::points::furthest_point_sample::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::points::furthest_point_sample {

void sample_on_cpu(const Sampling& job, const Context& context) {
  with_real_type(job.source.table().dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(sample_points<R>)(job, context); });
}

void sample_matrix_on_cpu(const Sampling& job, const Context& context) {
  with_real_type(job.source.table().dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(sample_matrix<R>)(job, context); });
}

}  // namespace voxops::ops::points::furthest_point_sample
#endif
