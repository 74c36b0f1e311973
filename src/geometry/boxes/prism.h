// A box prepared for measuring overlaps: half sizes, sine and cosine, always in double.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "base/backend.h"
#include "voxops/box.h"

namespace voxops::geometry::boxes {

enum PrismField : uint8_t {
  kX,
  kY,
  kHalfLength,
  kHalfWidth,
  kCos,
  kSin,
  kMiddle,
  kHalfHeight,
  kPrismFields
};

// V is a scalar, or a vector with a box in each lane.
template <class V>
using Prism = std::array<V, kPrismFields>;

inline constexpr double kFlatHalfHeight = 0.5;

// `read(column)` gives one of a box's 5 or 7 `columns`. With no `origin`, every box has the same
// height. One that is not finite, or has no extent, becomes NaN, and overlaps nothing.
template <class Read>
VOXOPS_SHARED Prism<double> make_prism(const Read& read, int64_t columns,
                                       std::optional<BoxOrigin> origin) {
  const int sides = columns == 5 ? 2 : 3;
  const double yaw = read(columns - 1), z = origin ? read(2) : 0,
               half_height = origin ? read(5) / 2 : kFlatHalfHeight;
  Prism<double> prism{read(0),
                      read(1),
                      read(sides) / 2,
                      read(sides + 1) / 2,
                      std::cos(yaw),
                      std::sin(yaw),
                      origin == BoxOrigin::kBottom ? z + half_height : z,
                      half_height};
  bool solid = prism[kHalfLength] > 0 && prism[kHalfWidth] > 0 && half_height > 0;
  for (const double field : prism) solid = solid && std::isfinite(field);
  for (double& field : prism) field = solid ? field : std::numeric_limits<double>::quiet_NaN();
  return prism;
}

}  // namespace voxops::geometry::boxes
