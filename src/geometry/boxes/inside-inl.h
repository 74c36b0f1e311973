// The one test of whether a point is inside a box, and whether bounds may hold such a point.
#if defined(VOXOPS_BOXES_INSIDE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BOXES_INSIDE_INL_H
#undef VOXOPS_BOXES_INSIDE_INL_H
#else
#define VOXOPS_BOXES_INSIDE_INL_H
#endif

#include "geometry/boxes/box.h"
#include "geometry/distance-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::boxes::HWY_NAMESPACE {

using namespace boxes;
using namespace geometry::HWY_NAMESPACE;

// From the box's origin: along its length, across its width, and up.
template <class D, class R>
HWY_INLINE Triple<D> in_frame_of(D d, const Box<R>& box, const Triple<D>& point) {
  const auto dx = point[0] - hn::Set(d, box.origin[0]);
  const auto dy = point[1] - hn::Set(d, box.origin[1]);
  return {dx * hn::Set(d, box.cos) + dy * hn::Set(d, box.sin),
          dy * hn::Set(d, box.cos) - dx * hn::Set(d, box.sin),
          point[2] - hn::Set(d, box.origin[2])};
}

template <class D, class R>
HWY_INLINE hn::Mask<D> inside(D d, const Box<R>& box, const Triple<D>& point) {
  const auto [along, across, dz] = in_frame_of(d, box, point);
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
  return hn::Not(hn::Or(hn::Or(apart(0, -box.half_extent[0], box.half_extent[0]),
                               apart(1, -box.half_extent[1], box.half_extent[1])),
                        apart(2, box.lowest, box.highest)));
}

}  // namespace voxops::geometry::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
