// Where a feature map lies among the rows that hold several.
#pragma once

#include <cstdint>

namespace voxops::primitives::bilinear {

// Pixel (r, c) is row start + r * width + c. An empty map has only zeros here.
struct alignas(16) Map {
  int32_t start;
  int32_t height;
  int32_t width;
};

// As a caller gives it, with any numbers.
struct UncheckedMap {
  int64_t start;
  int64_t height;
  int64_t width;

  // There are fewer than 2^31 rows, so nothing overflows.
  constexpr bool fits(int64_t rows) const {
    if ((start | height | width) < 0 || start > rows) return false;
    if (height == 0 || width == 0) return true;
    return height <= rows && width <= rows && height * width <= rows - start;
  }

  // Empty, and so read as zero, unless it fits.
  constexpr Map within(int64_t rows) const {
    if (!fits(rows) || height == 0 || width == 0) return {};
    return {static_cast<int32_t>(start), static_cast<int32_t>(height), static_cast<int32_t>(width)};
  }
};

}  // namespace voxops::primitives::bilinear
