// A leaf's 16 points, or a node's 16 children, in however many vectors that takes.
#if defined(VOXOPS_GEOMETRY_FAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_FAN_INL_H
#undef VOXOPS_GEOMETRY_FAN_INL_H
#else
#define VOXOPS_GEOMETRY_FAN_INL_H
#endif

#include <array>
#include <bit>
#include <cstdint>

#include "geometry/point_tree.h"
#include "geometry/regions-inl.h"
#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

template <class T>
using FanTag = hn::CappedTag<T, kFan>;

// A bit for each of the 16, from `test(d, first lane)`, which returns a mask.
template <class T, class Test>
HWY_INLINE uint32_t fan_bits(const Test& test) {
  const FanTag<T> d;
  uint32_t bits = 0;
  HWY_UNROLL(8)
  for (int64_t i = 0; i < kFan; i += kLanes<FanTag<T>>) {
    bits |= hn::BitsFromMask(d, test(d, i)) << i;
  }
  return bits;
}

template <class T>
HWY_INLINE uint32_t bits_below(const T* values, T limit) {
  return fan_bits<T>([&](auto d, int64_t i)
                         HWY_ATTR { return hn::Lt(hn::LoadU(d, values + i), hn::Set(d, limit)); });
}

template <class T>
HWY_INLINE uint32_t bits_equal(const T* values, T wanted) {
  return fan_bits<T>([&](auto d, int64_t i)
                         HWY_ATTR { return hn::Eq(hn::LoadU(d, values + i), hn::Set(d, wanted)); });
}

// Stores those of the 16 from `values(d, first lane)` that have a bit, and returns how many. It may
// overwrite 16.
template <class Values>
HWY_INLINE int append(uint32_t bits, const Values& values, int32_t* to) {
  using D = FanTag<int32_t>;
  const D d;
  for (int64_t i = 0; i < kFan; i += kLanes<D>) {
    const uint64_t own = bits >> i & ((1U << kLanes<D>)-1);
    const auto mask = hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&own));
    hn::StoreU(hn::Compress(values(d, i), mask), d, to + std::popcount(bits & ((1U << i) - 1)));
  }
  return std::popcount(bits);
}

// Of values that are not NaN.
template <class T>
HWY_INLINE T least_of_fan(const T* values) {
  const FanTag<T> d;
  auto least = hn::LoadU(d, values);
  for (int64_t i = kLanes<FanTag<T>>; i < kFan; i += kLanes<FanTag<T>>) {
    least = hn::Min(least, hn::LoadU(d, values + i));
  }
  return hn::ReduceMin(d, least);
}

template <class D, class R>
HWY_INLINE Triple<D> load_points(D d, const PointTree<R>& tree, int64_t place) {
  return {hn::Load(d, tree.coordinates(0) + place), hn::Load(d, tree.coordinates(1) + place),
          hn::Load(d, tree.coordinates(2) + place)};
}

template <class D, class R>
HWY_INLINE Bounds<D> load_bounds(D d, const TreeNode<R>& node, int64_t child) {
  Bounds<D> bounds;
  for (int axis = 0; axis < 3; ++axis) {
    bounds.lowest[axis] = hn::Load(d, &node.lowest[axis][child]);
    bounds.highest[axis] = hn::Load(d, &node.highest[axis][child]);
  }
  return bounds;
}

// One child's, in every lane.
template <class D, class R>
HWY_INLINE Bounds<D> spread_bounds(D d, const TreeNode<R>& node, int64_t child) {
  Bounds<D> bounds;
  for (int axis = 0; axis < 3; ++axis) {
    bounds.lowest[axis] = hn::Set(d, node.lowest[axis][child]);
    bounds.highest[axis] = hn::Set(d, node.highest[axis][child]);
  }
  return bounds;
}

// A node's children that may have a point without NaN.
template <class R>
HWY_INLINE uint32_t bits_occupied(const TreeNode<R>& node) {
  return fan_bits<R>([&](auto d, int64_t i) HWY_ATTR {
    const auto [low, high] = load_bounds(d, node, i);
    return hn::And(hn::Le(low[0], high[0]),
                   hn::And(hn::Le(low[1], high[1]), hn::Le(low[2], high[2])));
  });
}

// A leaf's points that are inside a region.
template <class R, class Region>
HWY_INLINE uint32_t bits_inside(const PointTree<R>& tree, int64_t leaf, const Region& region) {
  return fan_bits<R>([&](auto d, int64_t i) HWY_ATTR {
    return inside(d, region, load_points(d, tree, leaf * kFan + i));
  });
}

// A node's children that may have such points.
template <class R, class Region>
HWY_INLINE uint32_t bits_touching(const TreeNode<R>& node, const Region& region) {
  return fan_bits<R>([&](auto d, int64_t i)
                         HWY_ATTR { return may_touch(d, region, load_bounds(d, node, i)); });
}

// Builds a tree for `region(0)` to `region(searches - 1)`, and sorts it only if a sample of them
// meets enough leaves to repay that. In a scan that is still in the sensor's order, they meet few.
template <class R, class RegionOf>
void build_for(PointTree<R>& tree, const ConstTable& table, int64_t batch, Range rows,
               int64_t searches, const RegionOf& region, std::byte* room_to_sort) {
  constexpr int64_t kProbes = 16;
  constexpr int64_t kTestsToSort = 192;  // of a leaf, for the cost of sorting its points
  const bool very_many = searches >= tree.leaves();  // a sample says too little of them
  tree.build(table, batch, rows, very_many ? room_to_sort : nullptr);
  if (room_to_sort == nullptr || very_many) return;
  const int64_t allowed = kProbes * kTestsToSort * tree.leaves() / searches;
  int64_t met = 0;
  for (int64_t probe = 0; probe < kProbes && met < allowed; ++probe) {
    const auto sample = region(searches * (2 * probe + 1) / (2 * kProbes));
    tree.search(
        [&](int level, int64_t index) HWY_ATTR {
          const TreeNode<R>& node = tree.node(level, index);
          return bits_touching(node, sample) & bits_below(node.first.data(), kNoPoint);
        },
        [&](int64_t /*leaf*/) { return ++met < allowed; });
  }
  if (met >= allowed) tree.sort(room_to_sort);
}

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
