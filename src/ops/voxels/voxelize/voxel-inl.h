// A point's voxel.
#if defined(VOXOPS_VOXELIZE_VOXEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_VOXELIZE_VOXEL_INL_H
#undef VOXOPS_VOXELIZE_VOXEL_INL_H
#else
#define VOXOPS_VOXELIZE_VOXEL_INL_H
#endif

#include <array>

#include "ops/voxels/voxelize/kernels.h"
#include "primitives/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE {

using namespace backend::HWY_NAMESPACE;

// (x, y, z), or -1 in all three.
template <class R, class D>
HWY_INLINE std::array<hn::Vec<Int32s<D>>, 3> voxel_of(D d, const Gridding& gridding,
                                                      std::array<hn::Vec<D>, 3> point) {
  auto within = hn::Eq(hn::Zero(d), hn::Zero(d));
  for (int axis = 0; axis < 3; ++axis) {
    // Divides, as multiplying by the reciprocal moves points that lie on a face.
    point[axis] = (point[axis] - hn::Set(d, static_cast<R>(gridding.space.lowest[axis]))) /
                  hn::Set(d, static_cast<R>(gridding.space.size[axis]));
    within = hn::And(
        within, hn::And(hn::Ge(point[axis], hn::Zero(d)),
                        hn::Lt(point[axis], hn::Set(d, static_cast<R>(gridding.counts[axis])))));
  }
  std::array<hn::Vec<Int32s<D>>, 3> voxel;
  for (int axis = 0; axis < 3; ++axis) {
    voxel[axis] = to_int32(d, hn::IfThenElse(within, point[axis], hn::Set(d, -1)));
  }
  return voxel;
}

}  // namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
