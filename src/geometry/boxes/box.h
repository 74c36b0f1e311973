// A rotated box, prepared for testing points against it.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "base/backend.h"
#include "voxops/box.h"

namespace voxops::geometry::boxes {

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
    half_extent = {std::abs(cos) * half_length + std::abs(sin) * half_width + slack,
                   std::abs(sin) * half_length + std::abs(cos) * half_width + slack};
  }

  std::array<R, 3> origin;
  R cos;
  R sin;
  R half_length;
  R half_width;
  R lowest;
  R highest;
  // Half the sides of the axis-aligned bounding box, padded for rounding. NaN means unbounded.
  std::array<R, 2> half_extent;
};

// A box that is degenerate, NaN or at infinity contains no point, but bounds might not prune its
// search.
template <class R>
bool holds_no_point(const Box<R>& box) {
  const auto [x, y, z] = box.origin;
  const bool placed = std::isfinite(x) && std::isfinite(y) && !std::isnan(box.cos) &&
                      (std::isfinite(z) || (std::isinf(z) && std::isinf(box.highest)));
  return !(placed && box.half_length > 0 && box.half_width > 0 && box.lowest <= box.highest);
}

}  // namespace voxops::geometry::boxes
