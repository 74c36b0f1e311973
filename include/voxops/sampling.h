// How a volume is read at a position u between its voxels, and at a coordinate g beyond [-1, 1].
#pragma once

#include <cstdint>

namespace voxops {

enum class Interpolation : uint8_t {
  kLinear,   // floor(u) + {0, 1}; at a whole u the derivative is the right-hand one
  kNearest,  // halves round to even
  kCubic,    // floor(u) + {-1, 0, 1, 2}, by cubic convolution with a = -0.75
};

enum class Padding : uint8_t {
  kZeros,       // taps outside the volume are dropped
  kBorder,      // the outermost voxels extend outward
  kReflection,  // the volume is mirrored at g = -1 and g = 1
};

struct Sampling {
  Interpolation interpolation = Interpolation::kLinear;
  Padding padding = Padding::kZeros;
  bool align_corners = false;
};

}  // namespace voxops
