// Each node of the tree knows the furthest point below each child. A new sample then visits only
// the children that it is nearer to than that. A task is a cloud.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "furthest_point_sample/kernels.h"
#include "geometry/point_tree.h"
#include "runtime/isa.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "furthest_point_sample/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/fan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

using furthest::Candidate;
using furthest::Sampling;

// The best of `count`, a multiple of kFan. `numbers(d, i)` loads theirs.
template <class R, class Numbers>
HWY_INLINE Candidate<R> best_of(const R* distances, int64_t count, const Numbers& numbers) {
  const FanTag<R> d;
  const Int32s<FanTag<R>> ints;
  auto most = hn::Load(d, distances);
  for (int64_t i = kLanes<FanTag<R>>; i < count; i += kLanes<FanTag<R>>) {
    most = hn::Max(most, hn::Load(d, distances + i));
  }
  most = hn::MaxOfLanes(d, most);
  auto first = hn::Set(ints, kNoPoint);
  for (int64_t i = 0; i < count; i += kLanes<FanTag<R>>) {
    const auto ties = mask_of_int32s(d, hn::Eq(hn::Load(d, distances + i), most));
    first = hn::IfThenElse(ties, hn::Min(first, numbers(ints, i)), first);
  }
  return {hn::GetLane(most), hn::ReduceMin(ints, first)};
}

template <class R>
HWY_INLINE Candidate<R> best_of_fan(const R* distances, const int32_t* numbers) {
  return best_of(distances, kFan,
                 [numbers](auto d, int64_t i) HWY_ATTR { return hn::Load(d, numbers + i); });
}

// Passes over NaN.
template <class D>
HWY_INLINE void lower(D d, hn::Vec<D> distance, hn::TFromD<D>* nearest) {
  const auto before = hn::Load(d, nearest);
  hn::Store(hn::IfThenElse(hn::Lt(distance, before), distance, before), d, nearest);
}

// NOLINTBEGIN(misc-no-recursion): as deep as the tree
template <class R>
class Sampler {
 public:
  static int64_t bytes(const TreeShape& shape) {
    return shape.places() * sizeof(R) + shape.nodes() * sizeof(Furthest);
  }

  Sampler(const PointTree<R>& tree, std::byte* storage)
      : tree_(tree),
        nearest_(reinterpret_cast<R*>(storage)),
        furthest_(reinterpret_cast<Furthest*>(nearest_ + tree.places())) {
    for (int64_t place = 0; place < tree.places(); ++place) {
      const auto finite = [&](int axis) { return std::isfinite(tree.coordinates(axis)[place]); };
      nearest_[place] =
          finite(0) && finite(1) && finite(2) ? -Candidate<R>::kNever : Candidate<R>::kNever;
    }
    start(tree.top(), 0);
  }

  // Returns the next sample.
  int32_t take(const std::array<R, 3>& sample) {
    const Candidate<R> best = update(sample, tree_.top(), 0);
    return best.distance == Candidate<R>::kNever ? 0 : best.number;
  }

 private:
  struct Furthest {
    std::array<R, kFan> distances;
    std::array<int32_t, kFan> numbers;

    void set(int child, Candidate<R> best) {
      distances[child] = best.distance;
      numbers[child] = best.number;
    }
  };

  HWY_INLINE Candidate<R> best_in(int64_t leaf) const {
    return best_of_fan(nearest_ + leaf * kFan, tree_.numbers() + leaf * kFan);
  }

  Candidate<R> start(int level, int64_t index) {
    Furthest& own = furthest_[tree_.slot(level, index)];
    for (int child = 0; child < kFan; ++child) {
      const int64_t below = index * kFan + child;
      const bool exists = tree_.node(level, index).first[child] != kNoPoint;
      own.set(child, !exists      ? Candidate<R>{}
                     : level == 0 ? best_in(below)
                                  : start(level - 1, below));
    }
    return best_of_fan(own.distances.data(), own.numbers.data());
  }

  Candidate<R> update(const std::array<R, 3>& sample, int level, int64_t index) {
    const TreeNode<R>& node = tree_.node(level, index);
    Furthest& own = furthest_[tree_.slot(level, index)];
    uint32_t reached = fan_bits<R>([&](auto d, int64_t i) HWY_ATTR {
      return hn::Lt(squared_gap(d, spread(d, sample), load_bounds(d, node, i)),
                    hn::Load(d, &own.distances[i]));
    });
    for (; reached != 0; reached &= reached - 1) {
      const int child = std::countr_zero(reached);
      const int64_t below = index * kFan + child;
      own.set(child, level == 0 ? update_leaf(sample, below) : update(sample, level - 1, below));
    }
    return best_of_fan(own.distances.data(), own.numbers.data());
  }

  HWY_INLINE Candidate<R> update_leaf(const std::array<R, 3>& sample, int64_t leaf) {
    const FanTag<R> d;
    for (int64_t i = leaf * kFan; i < (leaf + 1) * kFan; i += kLanes<FanTag<R>>) {
      lower(d, squared_distance(d, sample, load_points(d, tree_, i)), nearest_ + i);
    }
    return best_in(leaf);
  }

  const PointTree<R> tree_;
  R* nearest_;  // by place
  Furthest* furthest_;
};
// NOLINTEND(misc-no-recursion)

template <class R>
void sample_points(const Sampling& job, const Context& context) {
  const int64_t points = job.source.rows(), batches = job.source.batches();
  const Team team(context, batches * (32 * points + 256 * job.count));
  const int64_t members = std::min<int64_t>(team.size(), batches);
  const Scratch<std::byte> trees(context, members, PointTree<R>::bytes(points));
  const int64_t sort_bytes = PointTree<R>::bytes_to_sort(points, job.count);
  const Scratch<std::byte> room(context, members,
                                std::max(sort_bytes, Sampler<R>::bytes(TreeShape(points))));
  team.for_each(batches, [&](int64_t batch, int member) {
    PointTree<R> tree(trees.row(member), points);
    tree.build(job.source, batch, {0, points}, sort_bytes > 0 ? room.row(member) : nullptr);
    Sampler<R> sampler(tree, room.row(member));
    int64_t* samples = job.samples + batch * job.count;
    samples[0] = 0;
    for (int64_t i = 1; i < job.count; ++i) {
      samples[i] = sampler.take(job.source.row<R, 3>(batch, samples[i - 1]));
    }
  });
}

template <class R>
void sample_matrix(const Sampling& job, const Context& context) {
  const int64_t points = job.source.rows(), places = round_up(points, kFan),
                batches = job.source.batches();
  const Team team(context, batches * points * job.count);
  const Scratch<R> storage(context, std::min<int64_t>(team.size(), batches), 2 * places);
  team.for_each(batches, [&](int64_t batch, int member) {
    const FanTag<R> d;
    R* nearest = storage.row(member);
    R* row = nearest + places;
    std::fill_n(std::fill_n(nearest, points, -Candidate<R>::kNever), 2 * places - points,
                Candidate<R>::kNever);
    int64_t* samples = job.samples + batch * job.count;
    samples[0] = 0;
    for (int64_t step = 1; step < job.count; ++step) {
      job.source.read(batch, {samples[step - 1], samples[step - 1] + 1}, {0, points},
                      row_major(row, points));
      for (int64_t i = 0; i < places; i += kLanes<FanTag<R>>) {
        lower(d, hn::Load(d, row + i), nearest + i);
      }
      samples[step] = best_of(nearest, places, [](auto ints, int64_t i) HWY_ATTR {
                        return hn::Iota(ints, i);
                      }).number;
    }
  });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void furthest::sample_on_cpu(const Sampling& job, const Context& context) {
  with_real_type(job.source.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(sample_points<R>)(job, context); });
}

void furthest::sample_matrix_on_cpu(const Sampling& job, const Context& context) {
  with_real_type(job.source.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(sample_matrix<R>)(job, context); });
}

}  // namespace voxops
#endif
