// A single point, as (x, y, z).
#pragma once

#include <array>
#include <cmath>

#include "base/backend.h"

namespace voxops::geometry {

// Such a point matches nothing, but bounds would not prune its search, so callers skip it.
template <class R>
VOXOPS_SHARED bool has_nan(const std::array<R, 3>& point) {
  return std::isnan(point[0]) || std::isnan(point[1]) || std::isnan(point[2]);
}

// Points that are not finite fall into classes: one for NaN, and one for each choice of -inf, +inf
// or neither on each axis. All of a class are equally far from any other point. Finite ones get 0.
inline constexpr int kNanClass = 27;

template <class R>
int infinity_class(const std::array<R, 3>& point) {
  int digits = 0;
  for (const R value : point) digits = 3 * digits + (std::isfinite(value) ? 0 : value < 0 ? 1 : 2);
  return has_nan(point) ? kNanClass : digits;
}

}  // namespace voxops::geometry
