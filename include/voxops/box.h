// A box is (x, y, z, dx, dy, dz, yaw), where yaw rotates x toward y.
//
// Its side faces are open, and its top and bottom closed. A NaN is inside nothing.
#pragma once

#include <cstdint>

namespace voxops {

// What a box's z is.
enum class BoxOrigin : uint8_t { kBottom, kCenter };

// What the intersection of two boxes is divided by: their union, the first box, or nothing.
enum class OverlapMeasure : uint8_t { kOverUnion, kOverFirst, kShared };

}  // namespace voxops
