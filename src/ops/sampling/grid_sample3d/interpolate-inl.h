// The weighted sum of a sample's taps. Every way of filling a vector comes through here, which is
// why a result's bits do not depend on the input's layout.
#if defined(VOXOPS_GRID_SAMPLE3D_INTERPOLATE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_INTERPOLATE_INL_H
#undef VOXOPS_GRID_SAMPLE3D_INTERPOLATE_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_INTERPOLATE_INL_H
#endif

#include <array>

#include "ops/sampling/grid_sample3d/taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {

// A sample's value, or with kSlopes its derivatives along x, y and z.
template <bool kSlopes>
inline constexpr int kResults = kSlopes ? 3 : 1;

// A tile's results for one block of channels. The kernel that fills it chooses the layout.
template <class R, bool kSlopes>
using Results = std::array<Columns<R, kMaxBlock>, kResults<kSlopes>>;

// `lanes.row(z, y)` gives the K taps along x, with zero for a dropped one, and `lanes.broadcast`
// puts a per-sample factor in the lanes that it applies to. Linear slopes are plain differences:
// the caller multiplies by the second tap's slope, once for all channels.
template <bool kSlopes, class D, class Lanes, class R, int K>
HWY_INLINE std::array<hn::Vec<D>, kResults<kSlopes>> interpolate(D d, const Lanes& lanes,
                                                                 const Taps<R, K>& taps) {
  if constexpr (K == 1) {
    return {lanes.row(0, 0)[0]};
  } else {
    const auto& [x_taps, y_taps, z_taps] = taps;
    const auto zero = hn::Zero(d);
    const auto add_slope = [&](const AxisTaps<R, K>& axis, int k, hn::Vec<D> term, hn::Vec<D> sum)
                               HWY_ATTR {
                                 if constexpr (K == 2) return k == 0 ? term : term - sum;
                                 return hn::MulAdd(lanes.broadcast(axis.slope[k]), term, sum);
                               };
    auto value = zero, dx = zero, dy = zero, dz = zero;
    HWY_UNROLL(2)
    for (int z = 0; z < K; ++z) {
      auto plane = zero, plane_dx = zero, plane_dy = zero;
      HWY_UNROLL(4)
      for (int y = 0; y < K; ++y) {
        const auto row = lanes.row(z, y);
        auto line = zero, line_dx = zero;
        for (int x = 0; x < K; ++x) {
          line = hn::MulAdd(lanes.broadcast(x_taps.weight[x]), row[x], line);
          if constexpr (kSlopes) line_dx = add_slope(x_taps, x, row[x], line_dx);
        }
        plane = hn::MulAdd(lanes.broadcast(y_taps.weight[y]), line, plane);
        if constexpr (kSlopes) {
          plane_dx = hn::MulAdd(lanes.broadcast(y_taps.weight[y]), line_dx, plane_dx);
          plane_dy = add_slope(y_taps, y, line, plane_dy);
        }
      }
      if constexpr (kSlopes) {
        dx = hn::MulAdd(lanes.broadcast(z_taps.weight[z]), plane_dx, dx);
        dy = hn::MulAdd(lanes.broadcast(z_taps.weight[z]), plane_dy, dy);
        dz = add_slope(z_taps, z, plane, dz);
      } else {
        value = hn::MulAdd(lanes.broadcast(z_taps.weight[z]), plane, value);
      }
    }
    if constexpr (kSlopes) {
      return {dx, dy, dz};
    } else {
      return {value};
    }
  }
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
