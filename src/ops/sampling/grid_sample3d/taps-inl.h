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

template <class R>
inline constexpr int64_t kVectorsInTile = kTile / kLanes<hn::ScalableTag<R>>;

template <bool kSlopes, class R, int K>
void locate_xyz(Columns<R, 3>& coordinates, int64_t count, const Xyz& size, Sampling sampling,
                Taps<R, K>& taps) {
  for (int axis = 0; axis < 3; ++axis) {
    pad_to_vector(coordinates[axis], count);
    locate<kSlopes>(Axis<R>(size[axis], sampling), coordinates[axis], count, taps[axis]);
  }
}

// The next three are of the vector of samples that starts at `first`.

// Whether every sample's taps are a whole K x K x K cube, as they are away from the volume's edge.
template <class R, int K>
HWY_INLINE bool are_cubes(const Taps<R, K>& taps, int64_t first) {
  const Int32s<hn::ScalableTag<R>> ints;
  auto mismatch = hn::Zero(ints);
  for (const auto& axis : taps) {
    const auto lowest = hn::Load(ints, &axis.index[0][first]);
    const auto span = hn::Load(ints, &axis.index[K - 1][first]) - lowest;
    mismatch = hn::Or3(mismatch, hn::BroadcastSignBit(lowest), span - hn::Set(ints, K - 1));
  }
  return hn::AllTrue(ints, hn::Eq(mismatch, hn::Zero(ints)));
}

// The samples whose taps are all dropped.
template <class R, int K, class I = Int32s<hn::ScalableTag<R>>>
HWY_INLINE hn::Mask<I> reads_nothing(const Taps<R, K>& taps, int64_t first) {
  const I ints;
  auto any_axis = hn::Zero(ints);
  for (const auto& axis : taps) {
    auto every_tap = hn::Set(ints, kDropped);
    for (const auto& index : axis.index) {
      every_tap = hn::And(every_tap, hn::Load(ints, &index[first]));
    }
    any_axis = hn::Or(any_axis, every_tap);
  }
  return hn::Eq(any_axis, hn::Set(ints, kDropped));
}

// The K values of row (z, y), with zero for each tap that is dropped.
template <class Row, class R, int K>
HWY_INLINE Row without_dropped(Row values, const Taps<R, K>& taps, int z, int y, int64_t first) {
  const hn::ScalableTag<R> d;
  const Int32s<decltype(d)> ints;
  const auto row =
      hn::Or(hn::Load(ints, &taps[2].index[z][first]), hn::Load(ints, &taps[1].index[y][first]));
  for (int x = 0; x < K; ++x) {
    const auto tap = hn::Or(row, hn::Load(ints, &taps[0].index[x][first]));
    values[x] = hn::IfThenZeroElse(mask_like(d, hn::Eq(tap, hn::Set(ints, kDropped))), values[x]);
  }
  return values;
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
