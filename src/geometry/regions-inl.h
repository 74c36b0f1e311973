// The one test of whether a point is inside a box or a ball, and the one distance.
//
// The tests of bounds subtract and add as those of points do. Rounding keeps order, so they never
// rule out a point that would have passed.
#if defined(VOXOPS_GEOMETRY_REGIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_REGIONS_INL_H
#undef VOXOPS_GEOMETRY_REGIONS_INL_H
#else
#define VOXOPS_GEOMETRY_REGIONS_INL_H
#endif

#include <array>

#include "geometry/regions.h"
#include "runtime/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

template <class D>
using Triple = std::array<hn::Vec<D>, 3>;

template <class D>
struct Bounds {
  Triple<D> lowest;
  Triple<D> highest;
};

template <class D, class R>
HWY_INLINE Triple<D> spread(D d, const std::array<R, 3>& point) {
  return {hn::Set(d, point[0]), hn::Set(d, point[1]), hn::Set(d, point[2])};
}

template <class D, class R>
HWY_INLINE hn::Vec<D> squared_distance(D d, const std::array<R, 3>& from, const Triple<D>& to) {
  const auto dx = to[0] - hn::Set(d, from[0]);
  const auto dy = to[1] - hn::Set(d, from[1]);
  const auto dz = to[2] - hn::Set(d, from[2]);
  return dx * dx + dy * dy + dz * dz;
}

// To the nearest place within the bounds. Never NaN.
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

template <class D, class R>
HWY_INLINE hn::Mask<D> inside(D d, const Box<R>& box, const Triple<D>& point) {
  const auto dx = point[0] - hn::Set(d, box.origin[0]);
  const auto dy = point[1] - hn::Set(d, box.origin[1]);
  const auto dz = point[2] - hn::Set(d, box.origin[2]);
  const auto along = dx * hn::Set(d, box.cos) + dy * hn::Set(d, box.sin);
  const auto across = dy * hn::Set(d, box.cos) - dx * hn::Set(d, box.sin);
  return hn::And(hn::And(hn::Lt(hn::Abs(along), hn::Set(d, box.half_length)),
                         hn::Lt(hn::Abs(across), hn::Set(d, box.half_width))),
                 hn::And(hn::Ge(dz, hn::Set(d, box.lowest)), hn::Le(dz, hn::Set(d, box.highest))));
}

template <class D, class R>
HWY_INLINE hn::Mask<D> may_touch(D d, const Box<R>& box, const Bounds<D>& bounds) {
  const auto apart = [&](int axis, R least, R most) HWY_ATTR {
    const auto origin = hn::Set(d, box.origin[axis]);
    return hn::Or(hn::Lt(bounds.highest[axis] - origin, hn::Set(d, least)),
                  hn::Gt(bounds.lowest[axis] - origin, hn::Set(d, most)));
  };
  return hn::Not(
      hn::Or(hn::Or(apart(0, -box.reach[0], box.reach[0]), apart(1, -box.reach[1], box.reach[1])),
             apart(2, box.lowest, box.highest)));
}

template <class D, class R>
HWY_INLINE hn::Mask<D> inside(D d, const Ball<R>& ball, const Triple<D>& point) {
  const auto square = squared_distance(d, ball.centre, point);
  return hn::Or(
      hn::And(hn::Ge(square, hn::Set(d, ball.least)), hn::Lt(square, hn::Set(d, ball.limit))),
      hn::Eq(square, hn::Zero(d)));
}

template <class D, class R>
HWY_INLINE hn::Mask<D> may_touch(D d, const Ball<R>& ball, const Bounds<D>& bounds) {
  const auto gap = squared_gap(d, spread(d, ball.centre), bounds);
  const auto near = hn::Le(gap, hn::Set(d, ball.limit));
  if (ball.least == 0) return near;
  Triple<D> corner;  // the furthest
  for (int axis = 0; axis < 3; ++axis) {
    const auto v = hn::Set(d, ball.centre[axis]);
    const auto low = bounds.lowest[axis], high = bounds.highest[axis];
    corner[axis] = hn::IfThenElse(hn::Lt(high - v, v - low), low, high);
  }
  const auto hollow = hn::Lt(squared_distance(d, ball.centre, corner), hn::Set(d, ball.least));
  return hn::AndNot(hn::And(hollow, hn::Gt(gap, hn::Zero(d))), near);
}

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
