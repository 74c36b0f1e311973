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

}  // namespace voxops::geometry
