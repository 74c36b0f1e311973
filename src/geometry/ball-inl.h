// Whether a point is inside a ball, and whether bounds may hold such a point.
#if defined(VOXOPS_GEOMETRY_BALL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_BALL_INL_H
#undef VOXOPS_GEOMETRY_BALL_INL_H
#else
#define VOXOPS_GEOMETRY_BALL_INL_H
#endif

#include "geometry/ball.h"
#include "geometry/distance-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::HWY_NAMESPACE {

template <class D, class R>
HWY_INLINE hn::Mask<D> inside(D d, const Ball<R>& ball, const Triple<D>& point) {
  const auto square = squared_distance(d, ball.centre, point);
  return hn::Or(hn::And(hn::Ge(square, hn::Set(d, ball.inner_squared)),
                        hn::Lt(square, hn::Set(d, ball.outer_squared))),
                hn::Eq(square, hn::Zero(d)));
}

template <class D, class R>
HWY_INLINE hn::Mask<D> may_touch(D d, const Ball<R>& ball, const Bounds<D>& bounds) {
  const auto gap = squared_gap(d, broadcast(d, ball.centre), bounds);
  const auto near = hn::Le(gap, hn::Set(d, ball.outer_squared));
  if (ball.inner_squared == 0) return near;
  Triple<D> corner;  // the furthest
  for (int axis = 0; axis < 3; ++axis) {
    const auto v = hn::Set(d, ball.centre[axis]);
    const auto low = bounds.lowest[axis], high = bounds.highest[axis];
    corner[axis] = hn::IfThenElse(hn::Lt(high - v, v - low), low, high);
  }
  const auto hollow =
      hn::Lt(squared_distance(d, ball.centre, corner), hn::Set(d, ball.inner_squared));
  return hn::AndNot(hn::And(hollow, hn::Gt(gap, hn::Zero(d))), near);
}

}  // namespace voxops::geometry::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
