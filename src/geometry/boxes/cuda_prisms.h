// Boxes as prisms on a CUDA device.
#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "cuda/elements.h"
#include "geometry/boxes/overlap-inl.h"

namespace voxops::geometry::boxes {

using namespace HWY_NAMESPACE;

using PrismOverlap = Overlap<hn::ScalableTag<double>>;

__device__ inline Prism<double> read_prism(const ConstTable& boxes, int64_t index,
                                           std::optional<BoxOrigin> origin) {
  const Row row(boxes, 0, index);
  return make_prism([&](int64_t column) { return row.read_as_double(column); }, boxes.columns(),
                    origin);
}

// An axis-aligned rectangle round a prism's footprint, in float32: most GPUs are slow in float64.
//
// The slack far exceeds the clipper's rounding, so it finds nothing between prisms whose rectangles
// are apart. Rounding to float32 keeps the order of any two sides, so it never parts two that meet.
struct alignas(kPackBytes) Rectangle {
  std::array<float, 2> lowest;
  std::array<float, 2> highest;

  static __device__ Rectangle around(const Prism<double>& prism) {
    const double cos = std::abs(prism[kCos]) + kSlack, sin = std::abs(prism[kSin]) + kSlack;
    const double x = prism[kHalfLength] * cos + prism[kHalfWidth] * sin,
                 y = prism[kHalfLength] * sin + prism[kHalfWidth] * cos;
    return {{static_cast<float>(prism[kX] - x), static_cast<float>(prism[kY] - y)},
            {static_cast<float>(prism[kX] + x), static_cast<float>(prism[kY] + y)}};
  }

  static constexpr double kSlack = 0x1p-20;
};

// False if either is NaN, as that of an invalid box is.
__device__ __forceinline__ bool meet(const Rectangle a, const Rectangle b) {
  return a.lowest[0] <= b.highest[0] && b.lowest[0] <= a.highest[0] &&
         a.lowest[1] <= b.highest[1] && b.lowest[1] <= a.highest[1];
}

}  // namespace voxops::geometry::boxes
