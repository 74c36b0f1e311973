// A point's voxel.
#if defined(VOXOPS_VOXELIZE_VOXEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_VOXELIZE_VOXEL_INL_H
#undef VOXOPS_VOXELIZE_VOXEL_INL_H
#else
#define VOXOPS_VOXELIZE_VOXEL_INL_H
#endif

#include <array>

#include "runtime/lanes.h"
#include "voxelize/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

// (x, y, z), or -1 in all three.
template <class R, class D>
HWY_INLINE std::array<hn::Vec<Int32s<D>>, 3> voxel_of(D d, const voxelizing::Scan& scan,
                                                      std::array<hn::Vec<D>, 3> point) {
  auto within = hn::Eq(hn::Zero(d), hn::Zero(d));
  for (int axis = 0; axis < 3; ++axis) {
    // Divides, as multiplying by the reciprocal moves points that lie on a face.
    point[axis] = (point[axis] - hn::Set(d, static_cast<R>(scan.space.lowest[axis]))) /
                  hn::Set(d, static_cast<R>(scan.space.size[axis]));
    within = hn::And(within,
                     hn::And(hn::Ge(point[axis], hn::Zero(d)),
                             hn::Lt(point[axis], hn::Set(d, static_cast<R>(scan.counts[axis])))));
  }
  std::array<hn::Vec<Int32s<D>>, 3> voxel;
  for (int axis = 0; axis < 3; ++axis) {
    voxel[axis] = to_int32(d, hn::IfThenElse(within, point[axis], hn::Set(d, -1)));
  }
  return voxel;
}

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
