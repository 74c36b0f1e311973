// The gradient of an overlap for one of its two boxes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "voxops/box.h"

namespace voxops::geometry::boxes {

inline constexpr int kBoxColumns = 7;

// For x, y, z, dx, dy, dz and yaw. V is a scalar, or a vector with a box in each lane.
template <class V>
using BoxGradient = std::array<V, kBoxColumns>;

// What is differentiated, and for which box.
struct Derivative {
  OverlapMeasure measure;
  std::optional<BoxOrigin> origin;  // none for the bird's-eye view
  bool is_first;
  double epsilon;  // of the type that the boxes were rounded to

  // Calls `write(column, value)` for each of a box's 5 or 7 `columns`.
  template <class Write>
  constexpr void for_each_column(const BoxGradient<double>& gradient, int64_t columns,
                                 const Write& write) const {
    int64_t column = 0;
    for (int i = 0; i < kBoxColumns; ++i) {
      const bool vertical = i == 2 || i == 5;
      if (!vertical || columns == kBoxColumns) {
        write(column++, vertical && !origin ? 0 : gradient[i]);
      }
    }
  }
};

}  // namespace voxops::geometry::boxes
