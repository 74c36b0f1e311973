// Points and axis-aligned bounds in vectors, and the one distance between them.
//
// Tests against bounds do the same subtractions as tests against points. Rounding is monotonic, so
// they never prune a point that would have passed.
#if defined(VOXOPS_GEOMETRY_DISTANCE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_DISTANCE_INL_H
#undef VOXOPS_GEOMETRY_DISTANCE_INL_H
#else
#define VOXOPS_GEOMETRY_DISTANCE_INL_H
#endif

#include <array>

#include "geometry/point.h"
#include "primitives/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::HWY_NAMESPACE {

using namespace backend::HWY_NAMESPACE;
using namespace geometry;

template <class D>
using Triple = std::array<hn::Vec<D>, 3>;

template <class D>
struct Bounds {
  Triple<D> lowest;
  Triple<D> highest;
};

template <class D, class R>
HWY_INLINE Triple<D> broadcast(D d, const std::array<R, 3>& point) {
  return {hn::Set(d, point[0]), hn::Set(d, point[1]), hn::Set(d, point[2])};
}

template <class D, class R>
HWY_INLINE hn::Vec<D> squared_distance(D d, const std::array<R, 3>& from, const Triple<D>& to) {
  const auto dx = to[0] - hn::Set(d, from[0]);
  const auto dy = to[1] - hn::Set(d, from[1]);
  const auto dz = to[2] - hn::Set(d, from[2]);
  return dx * dx + dy * dy + dz * dz;
}

// The squared distance from each point to its bounds, or zero inside them. Never NaN.
template <class D>
HWY_INLINE hn::Vec<D> squared_gap(D /*d*/, const Triple<D>& from, const Bounds<D>& to) {
  Triple<D> gap;
  for (int axis = 0; axis < 3; ++axis) {
    const auto v = from[axis];
    gap[axis] =
        hn::IfThenElse(hn::Lt(v, to.lowest[axis]), to.lowest[axis] - v,
                       hn::IfThenElseZero(hn::Gt(v, to.highest[axis]), v - to.highest[axis]));
  }
  return gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2];
}

}  // namespace voxops::geometry::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
