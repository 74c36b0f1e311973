// Boxes and balls, made ready for testing points against them.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "runtime/backend.h"
#include "voxops/box.h"

namespace voxops {

// Such a point is near nothing, though no bounds can show it.
template <class R>
VOXOPS_SHARED bool has_nan(const std::array<R, 3>& point) {
  return std::isnan(point[0]) || std::isnan(point[1]) || std::isnan(point[2]);
}

// With (dx, dy, dz) = point - origin, a point is inside if
//   |dx cos + dy sin| < half_length,  |dy cos - dx sin| < half_width  and  lowest <= dz <= highest,
// each operation rounded on its own.
template <class R>
struct Box {
  static constexpr int kFields = 7;

  Box() = default;
  VOXOPS_SHARED Box(const std::array<R, kFields>& box, BoxOrigin kind)
      : origin{box[0], box[1], box[2]},
        // In double, so that every maths library rounds to the same float.
        cos(static_cast<R>(std::cos(static_cast<double>(box[6])))),
        sin(static_cast<R>(std::sin(static_cast<double>(box[6])))),
        half_length(box[3] / 2),
        half_width(box[4] / 2),
        lowest(kind == BoxOrigin::kBottom ? 0 : -box[5] / 2),
        highest(kind == BoxOrigin::kBottom ? box[5] : box[5] / 2) {
    using Limits = std::numeric_limits<R>;
    const R slack = 16 * Limits::epsilon() * (half_length + half_width) + Limits::min();
    reach = {std::abs(cos) * half_length + std::abs(sin) * half_width + slack,
             std::abs(sin) * half_length + std::abs(cos) * half_width + slack};
  }

  std::array<R, 3> origin;
  R cos;
  R sin;
  R half_length;
  R half_width;
  R lowest;
  R highest;
  // Bounds on |dx| and |dy| inside, with room for the test's rounding. NaN stands for no bound.
  std::array<R, 2> reach;
};

struct Radii {
  double inner;
  double outer;
};

// A point is inside if its squared distance is in [least, limit), or is zero.
template <class R>
struct Ball {
  static constexpr int kFields = 3;

  Ball() = default;
  VOXOPS_SHARED Ball(const std::array<R, kFields>& centre, Radii radii)
      : centre(centre),
        least(static_cast<R>(radii.inner) * static_cast<R>(radii.inner)),
        limit(static_cast<R>(radii.outer) * static_cast<R>(radii.outer)) {}

  std::array<R, 3> centre;
  R least;
  R limit;
};

// Whether a region holds nothing, in a way that no bounds can show.
template <class R>
bool is_nowhere(const Box<R>& box) {
  return has_nan(box.origin) || !(box.half_length > 0 && box.half_width > 0) ||
         std::isnan(box.cos) || std::isnan(box.highest);
}

template <class R>
bool is_nowhere(const Ball<R>& ball) {
  return !std::ranges::all_of(ball.centre, [](R value) { return std::isfinite(value); });
}

}  // namespace voxops
