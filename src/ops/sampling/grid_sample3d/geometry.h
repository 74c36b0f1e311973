// Sizes and modes, as both the CPU and the CUDA kernels use them.
#pragma once

#include <array>
#include <cstdint>

#include "voxops/grid_sample3d.h"

namespace voxops::ops::sampling::grid_sample3d {

// One value for each of x, y and z.
using Xyz = std::array<int64_t, 3>;

inline Xyz spatial(const Dims& dims) { return {dims[4], dims[3], dims[2]}; }

// Whether so many taps repay a channels-last copy: one tap saves what copying three voxels costs.
constexpr bool worth_repacking(int64_t taps, int64_t voxels) { return taps >= voxels / 3; }

// Calls `visit.operator()<K>()`, where K is the number of taps on each axis.
template <class Visit>
void with_taps_per_axis(Interpolation interpolation, const Visit& visit) {
  switch (interpolation) {
    case Interpolation::kNearest: return visit.template operator()<1>();
    case Interpolation::kLinear: return visit.template operator()<2>();
    case Interpolation::kCubic: return visit.template operator()<4>();
  }
}

}  // namespace voxops::ops::sampling::grid_sample3d
