// A ball, or a spherical shell, prepared for testing points against it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "base/backend.h"

namespace voxops::geometry {

struct Radii {
  double inner;
  double outer;
};

// A point is inside if its squared distance is in [inner_squared, outer_squared), or is zero.
template <class R>
struct Ball {
  static constexpr int kFields = 3;

  Ball() = default;
  VOXOPS_SHARED Ball(const std::array<R, kFields>& centre, Radii radii)
      : centre(centre),
        inner_squared(static_cast<R>(radii.inner) * static_cast<R>(radii.inner)),
        outer_squared(static_cast<R>(radii.outer) * static_cast<R>(radii.outer)) {}

  std::array<R, 3> centre;
  R inner_squared;
  R outer_squared;
};

// A centre that is not finite matches no point, and no bounds would prune its search.
template <class R>
bool holds_no_point(const Ball<R>& ball) {
  return !std::ranges::all_of(ball.centre, [](R value) { return std::isfinite(value); });
}

}  // namespace voxops::geometry
