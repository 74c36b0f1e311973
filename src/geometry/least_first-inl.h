// Sorts the least few of some distinct numbers, with next to no branches on their values.
#if defined(VOXOPS_GEOMETRY_LEAST_FIRST_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_LEAST_FIRST_INL_H
#undef VOXOPS_GEOMETRY_LEAST_FIRST_INL_H
#else
#define VOXOPS_GEOMETRY_LEAST_FIRST_INL_H
#endif

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "geometry/fan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

// So many are sorted in registers. Every list here has room for as many after its end.
inline constexpr int64_t kRanked = 2 * kFan;

// A number's place is how many are less.
HWY_INLINE void sort_by_rank(std::span<const int32_t> numbers, std::span<int64_t> least) {
  using D = FanTag<int32_t>;
  const D d;
  std::array<hn::Vec<D>, kRanked / kLanes<D>> own, less;
  for (size_t v = 0; v < own.size(); ++v) {
    own[v] = hn::LoadU(d, numbers.data() + v * kLanes<D>);
    less[v] = hn::Zero(d);
  }
  for (const int32_t other : numbers) {
    HWY_UNROLL(8)
    for (size_t v = 0; v < own.size(); ++v) {
      less[v] = less[v] - hn::VecFromMask(d, hn::Lt(hn::Set(d, other), own[v]));
    }
  }
  std::array<int32_t, kRanked> ranks, sorted;
  for (size_t v = 0; v < own.size(); ++v) hn::StoreU(less[v], d, &ranks[v * kLanes<D>]);
  for (size_t i = 0; i < numbers.size(); ++i) sorted[ranks[i]] = numbers[i];
  std::copy_n(sorted.begin(), least.size(), least.begin());
}

// Keeps those below `middle`, and moves the rest. Returns how many are kept.
HWY_INLINE int64_t split_at(int32_t middle, std::span<int32_t> numbers, int32_t* rest) {
  using D = FanTag<int32_t>;
  const D d;
  hn::StoreU(hn::Set(d, kNoPoint), d, numbers.data() + numbers.size());
  int64_t kept = 0;
  for (int64_t i = 0; i < std::ssize(numbers); i += kLanes<D>) {
    const auto v = hn::LoadU(d, &numbers[i]);
    const auto below = hn::Lt(v, hn::Set(d, middle));
    hn::StoreU(hn::CompressNot(v, below), d, rest + i - kept);
    hn::StoreU(hn::Compress(v, below), d, &numbers[kept]);
    kept += static_cast<int64_t>(hn::CountTrue(d, below));
  }
  return kept;
}

// Fills `least` from `numbers`, which lie within `bounds`. Spoils them, and as much of `spare`.
// NOLINTNEXTLINE(misc-no-recursion): each level halves the bounds
inline void sort_least(std::span<int32_t> numbers, Range bounds, int32_t* spare,
                       std::span<int64_t> least) {
  while (std::ssize(numbers) > kRanked) {
    const int64_t middle = std::midpoint(bounds.begin, bounds.end);
    const size_t lower = split_at(static_cast<int32_t>(middle), numbers, spare);
    if (lower >= least.size()) {
      numbers = numbers.first(lower);
      bounds.end = middle;
      continue;
    }
    const size_t upper = numbers.size() - lower;
    sort_least(numbers.first(lower), {bounds.begin, middle}, spare + upper, least.first(lower));
    numbers = {std::exchange(spare, numbers.data()), upper};
    least = least.subspan(lower);
    bounds.begin = middle;
  }
  sort_by_rank(numbers, least);
}

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
