// A box made ready for testing points against it.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "runtime/backend.h"
#include "voxops/box.h"

namespace voxops {

// With (dx, dy, dz) = point - origin, a point is inside if
//   |dx cos + dy sin| < half_length,  |dy cos - dx sin| < half_width  and  lowest <= dz <= highest,
// each operation rounded on its own.
template <class R>
struct Box {
  VOXOPS_SHARED Box(const std::array<R, 7>& box, BoxOrigin kind)
      : origin{box[0], box[1], box[2]},
        // In double, so that every maths library rounds to the same float.
        cos(static_cast<R>(std::cos(static_cast<double>(box[6])))),
        sin(static_cast<R>(std::sin(static_cast<double>(box[6])))),
        half_length(box[3] / 2),
        half_width(box[4] / 2),
        lowest(kind == BoxOrigin::kBottom ? 0 : -box[5] / 2),
        highest(kind == BoxOrigin::kBottom ? box[5] : box[5] / 2) {}

  // Bounds on |dx| and |dy| inside, with room for the test's rounding. NaN stands for no bound.
  std::array<R, 2> reach() const {
    using Limits = std::numeric_limits<R>;
    const R slack = 16 * Limits::epsilon() * (half_length + half_width) + Limits::min();
    return {std::abs(cos) * half_length + std::abs(sin) * half_width + slack,
            std::abs(sin) * half_length + std::abs(cos) * half_width + slack};
  }

  std::array<R, 3> origin;
  R cos;
  R sin;
  R half_length;
  R half_width;
  R lowest;
  R highest;
};

}  // namespace voxops
