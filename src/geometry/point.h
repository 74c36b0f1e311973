// A single point, as (x, y, z).
#pragma once

#include <array>
#include <cmath>

namespace voxops::geometry {

// Points that are not finite fall into classes: one for NaN, and one for each choice of -inf, +inf
// or neither on each axis. All of a class are equally far from any other point. Finite ones get 0.
inline constexpr int kNanClass = 27;

template <class R>
int infinity_class(const std::array<R, 3>& point) {
  int digits = 0;
  for (const R value : point) digits = 3 * digits + (std::isfinite(value) ? 0 : value < 0 ? 1 : 2);
  const bool has_nan = std::isnan(point[0]) || std::isnan(point[1]) || std::isnan(point[2]);
  return has_nan ? kNanClass : digits;
}

}  // namespace voxops::geometry
