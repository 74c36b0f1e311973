// Vector operations on a leaf's 16 points or a node's 16 children. Results are 16-bit masks.
#if defined(VOXOPS_BVH_NODE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_NODE_INL_H
#undef VOXOPS_BVH_NODE_INL_H
#else
#define VOXOPS_BVH_NODE_INL_H
#endif

#include <array>
#include <bit>
#include <cstdint>

#include "cpu/simd-inl.h"
#include "geometry/ball-inl.h"
#include "geometry/boxes/inside-inl.h"
#include "geometry/bvh/bvh.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

using namespace boxes::HWY_NAMESPACE;
using namespace bvh;

template <class T>
using NodeTag = hn::CappedTag<T, kFanout>;

// Joins the masks that `test(d, first lane)` returns for each vector of the 16.
template <class T, class Test>
HWY_INLINE uint32_t node_bits(const Test& test) {
  const NodeTag<T> d;
  uint32_t bits = 0;
  HWY_UNROLL(8)
  for (int64_t i = 0; i < kFanout; i += kLanes<NodeTag<T>>) {
    bits |= hn::BitsFromMask(d, test(d, i)) << i;
  }
  return bits;
}

template <class T>
HWY_INLINE uint32_t bits_below(const T* values, T limit) {
  return node_bits<T>([&](auto d, int64_t i)
                          HWY_ATTR { return hn::Lt(hn::LoadU(d, values + i), hn::Set(d, limit)); });
}

// Stores the lanes of `values(d, first lane)` that are set in `bits`, and returns how many. It may
// overwrite 16 elements.
template <class Values>
HWY_INLINE int compress_store(uint32_t bits, const Values& values, int32_t* to) {
  using D = NodeTag<int32_t>;
  const D d;
  for (int64_t i = 0; i < kFanout; i += kLanes<D>) {
    const uint64_t own = bits >> i & ((1U << kLanes<D>)-1);
    hn::StoreU(hn::CompressBits(values(d, i), reinterpret_cast<const uint8_t*>(&own)), d,
               to + std::popcount(bits & ((1U << i) - 1)));
  }
  return std::popcount(bits);
}

// None of the values may be NaN.
template <class T>
HWY_INLINE T min_of_node(const T* values) {
  const NodeTag<T> d;
  auto least = hn::LoadU(d, values);
  for (int64_t i = kLanes<NodeTag<T>>; i < kFanout; i += kLanes<NodeTag<T>>) {
    least = hn::Min(least, hn::LoadU(d, values + i));
  }
  return hn::ReduceMin(d, least);
}

template <class D, class R>
HWY_INLINE Triple<D> load_points(D d, const Bvh<R>& tree, int64_t slot) {
  return {hn::Load(d, tree.coordinates(0) + slot), hn::Load(d, tree.coordinates(1) + slot),
          hn::Load(d, tree.coordinates(2) + slot)};
}

template <class D, class R>
HWY_INLINE Bounds<D> load_bounds(D d, const BvhNode<R>& node, int64_t child) {
  Bounds<D> bounds;
  for (int axis = 0; axis < 3; ++axis) {
    bounds.lowest[axis] = hn::Load(d, &node.lowest[axis][child]);
    bounds.highest[axis] = hn::Load(d, &node.highest[axis][child]);
  }
  return bounds;
}

// One child's bounds, in every lane.
template <class D, class R>
HWY_INLINE Bounds<D> broadcast_bounds(D d, const BvhNode<R>& node, int64_t child) {
  Bounds<D> bounds;
  for (int axis = 0; axis < 3; ++axis) {
    bounds.lowest[axis] = hn::Set(d, node.lowest[axis][child]);
    bounds.highest[axis] = hn::Set(d, node.highest[axis][child]);
  }
  return bounds;
}

// A node's children that may have a point without NaN.
template <class R>
HWY_INLINE uint32_t bits_occupied(const BvhNode<R>& node) {
  return node_bits<R>([&](auto d, int64_t i) HWY_ATTR {
    const auto [low, high] = load_bounds(d, node, i);
    return hn::And(hn::Le(low[0], high[0]),
                   hn::And(hn::Le(low[1], high[1]), hn::Le(low[2], high[2])));
  });
}

// A leaf's points that are inside a region.
template <class R, class Region>
HWY_INLINE uint32_t bits_inside(const Bvh<R>& tree, int64_t leaf, const Region& region) {
  return node_bits<R>([&](auto d, int64_t i) HWY_ATTR {
    return inside(d, region, load_points(d, tree, leaf * kFanout + i));
  });
}

// A node's children whose bounds may hold a point of the region.
template <class R, class Region>
HWY_INLINE uint32_t bits_touching(const BvhNode<R>& node, const Region& region) {
  return node_bits<R>([&](auto d, int64_t i)
                          HWY_ATTR { return may_touch(d, region, load_bounds(d, node, i)); });
}

// Those of them that have a point.
template <class R, class Region>
HWY_INLINE uint32_t bits_to_search(const BvhNode<R>& node, const Region& region) {
  return bits_touching(node, region) & bits_below(node.min_id.data(), kNoPoint);
}

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
