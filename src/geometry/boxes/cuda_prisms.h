// Boxes as prisms on a CUDA device.
#pragma once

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

}  // namespace voxops::geometry::boxes
