// Which of two voxels is a window's maximum: the one place that knows about ties and NaN.
#if defined(VOXOPS_ADAPTIVE_MAX_POOL3D_WINS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_ADAPTIVE_MAX_POOL3D_WINS_INL_H
#undef VOXOPS_ADAPTIVE_MAX_POOL3D_WINS_INL_H
#else
#define VOXOPS_ADAPTIVE_MAX_POOL3D_WINS_INL_H
#endif

#include "primitives/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE {

using namespace backend::HWY_NAMESPACE;

// `other` comes after `best` in the window.
template <class V>
HWY_INLINE auto later_wins(V other, V best) {
  return hn::Or(hn::Gt(other, best), hn::IsNaN(other));
}

// `earlier` says whether `other` comes before `best`.
template <class V, class M>
HWY_INLINE M wins(V other, V best, M earlier) {
  const M ordered_wins = hn::Or(hn::Gt(other, best), hn::And(hn::Eq(other, best), earlier));
  return hn::Or(ordered_wins, hn::AndNot(hn::And(hn::IsNaN(best), earlier), hn::IsNaN(other)));
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
