// A partial sort of distinct point ids, with almost no branches on their values.
#if defined(VOXOPS_BVH_PARTIAL_SORT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_PARTIAL_SORT_INL_H
#undef VOXOPS_BVH_PARTIAL_SORT_INL_H
#else
#define VOXOPS_BVH_PARTIAL_SORT_INL_H
#endif

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "geometry/bvh/node-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

// Up to this many are sorted in registers. Every buffer here has that much padding after its end.
inline constexpr int64_t kRankSortSize = 2 * kFanout;

// Rank sort: an id's position is the count of smaller ones.
HWY_INLINE void sort_by_rank(std::span<const int32_t> ids, std::span<int64_t> smallest) {
  using D = NodeTag<int32_t>;
  const D d;
  std::array<hn::Vec<D>, kRankSortSize / kLanes<D>> own, less;
  for (size_t v = 0; v < own.size(); ++v) {
    own[v] = hn::LoadU(d, ids.data() + v * kLanes<D>);
    less[v] = hn::Zero(d);
  }
  for (const int32_t other : ids) {
    HWY_UNROLL(8)
    for (size_t v = 0; v < own.size(); ++v) {
      less[v] = less[v] - hn::VecFromMask(d, hn::Lt(hn::Set(d, other), own[v]));
    }
  }
  std::array<int32_t, kRankSortSize> ranks, sorted;
  for (size_t v = 0; v < own.size(); ++v) hn::StoreU(less[v], d, &ranks[v * kLanes<D>]);
  for (size_t i = 0; i < ids.size(); ++i) sorted[ranks[i]] = ids[i];
  std::copy_n(sorted.begin(), smallest.size(), smallest.begin());
}

// Keeps the ids below `middle` in place, and moves the others to `rest`. Returns how many are kept.
HWY_INLINE int64_t split_at(int32_t middle, std::span<int32_t> ids, int32_t* rest) {
  using D = NodeTag<int32_t>;
  const D d;
  hn::StoreU(hn::Set(d, kNoPoint), d, ids.data() + ids.size());
  int64_t kept = 0;
  for (int64_t i = 0; i < std::ssize(ids); i += kLanes<D>) {
    const auto v = hn::LoadU(d, &ids[i]);
    const auto below = hn::Lt(v, hn::Set(d, middle));
    hn::StoreU(hn::CompressNot(v, below), d, rest + i - kept);
    hn::StoreU(hn::Compress(v, below), d, &ids[kept]);
    kept += static_cast<int64_t>(hn::CountTrue(d, below));
  }
  return kept;
}

// Fills `smallest`, ascending, from `ids`, which lie within `bounds` and are overwritten. `scratch`
// is as long as `ids`.
// NOLINTNEXTLINE(misc-no-recursion): each level halves the bounds
inline void sort_smallest(std::span<int32_t> ids, Range bounds, int32_t* scratch,
                          std::span<int64_t> smallest) {
  while (std::ssize(ids) > kRankSortSize) {
    const int64_t middle = std::midpoint(bounds.begin, bounds.end);
    const size_t lower = split_at(static_cast<int32_t>(middle), ids, scratch);
    if (lower >= smallest.size()) {
      ids = ids.first(lower);
      bounds.end = middle;
      continue;
    }
    const size_t upper = ids.size() - lower;
    sort_smallest(ids.first(lower), {bounds.begin, middle}, scratch + upper, smallest.first(lower));
    ids = {std::exchange(scratch, ids.data()), upper};
    smallest = smallest.subspan(lower);
    bounds.begin = middle;
  }
  sort_by_rank(ids, smallest);
}

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
