// The one test of whether a point is inside a box.
#if defined(VOXOPS_GEOMETRY_INSIDE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_INSIDE_INL_H
#undef VOXOPS_GEOMETRY_INSIDE_INL_H
#else
#define VOXOPS_GEOMETRY_INSIDE_INL_H
#endif

#include "geometry/box.h"
#include "runtime/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

template <class D, class R>
HWY_INLINE hn::Mask<D> inside(D d, const Box<R>& box, hn::Vec<D> x, hn::Vec<D> y, hn::Vec<D> z) {
  const auto dx = x - hn::Set(d, box.origin[0]);
  const auto dy = y - hn::Set(d, box.origin[1]);
  const auto dz = z - hn::Set(d, box.origin[2]);
  const auto along = dx * hn::Set(d, box.cos) + dy * hn::Set(d, box.sin);
  const auto across = dy * hn::Set(d, box.cos) - dx * hn::Set(d, box.sin);
  return hn::And(hn::And(hn::Lt(hn::Abs(along), hn::Set(d, box.half_length)),
                         hn::Lt(hn::Abs(across), hn::Set(d, box.half_width))),
                 hn::And(hn::Ge(dz, hn::Set(d, box.lowest)), hn::Le(dz, hn::Set(d, box.highest))));
}

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
