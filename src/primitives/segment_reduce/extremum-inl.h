// The one comparison of segment max and min.
#if defined(VOXOPS_SEGMENT_REDUCE_EXTREMUM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_SEGMENT_REDUCE_EXTREMUM_INL_H
#undef VOXOPS_SEGMENT_REDUCE_EXTREMUM_INL_H
#else
#define VOXOPS_SEGMENT_REDUCE_EXTREMUM_INL_H
#endif

#include "primitives/lanes.h"
#include "primitives/segment_reduce/extremum.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::segment_reduce::HWY_NAMESPACE {

using namespace backend::HWY_NAMESPACE;

// Whether a later row's `value` replaces `best`. A minimum is the maximum of the negatives.
template <class D>
HWY_INLINE hn::Mask<D> replaces(D d, Extremum which, hn::Vec<D> value, hn::Vec<D> best) {
  const auto sign = hn::Set(d, static_cast<int8_t>(which));
  return hn::Not(hn::Or(hn::Le(value * sign, best * sign), hn::IsNaN(best)));
}

}  // namespace voxops::primitives::segment_reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
