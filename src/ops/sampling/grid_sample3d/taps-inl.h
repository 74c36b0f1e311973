// The taps of a tile of samples, on all three axes.
#if defined(VOXOPS_GRID_SAMPLE3D_TAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_TAPS_INL_H
#undef VOXOPS_GRID_SAMPLE3D_TAPS_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_TAPS_INL_H
#endif

#include <array>

#include "ops/sampling/grid_sample3d/geometry.h"
#include "ops/sampling/grid_sample3d/tiles.h"
#include "primitives/taps/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {

using namespace primitives::taps::HWY_NAMESPACE;

template <class R, int K>
using Taps = std::array<AxisTaps<R, K>, 3>;

template <bool kSlopes, class R, int K>
void locate_xyz(Columns<R, 3>& coordinates, int64_t count, const Xyz& size, Sampling sampling,
                Taps<R, K>& taps) {
  for (int axis = 0; axis < 3; ++axis) {
    pad_to_vector(coordinates[axis], count);
    locate<kSlopes>(Axis<R>(size[axis], sampling), coordinates[axis], count, taps[axis]);
  }
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
