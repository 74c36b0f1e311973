// Pools the features of the points inside each box onto a grid in the box's own frame.
//
//   points    (N, 3)           features' type, or float32 beside a half type; N is at most 2^30
//   features  (N, C)           any float type
//   boxes     (R, 7)           as points; see box.h
//   output    (R, X, Y, Z, C)  features' type; X * Y * Z is at most 2^30
//
// A point at u along a box's length, from its centre, is in cell trunc((u + dx / 2) / (dx / X)), or
// the last if that is beyond the grid; and so across its width, and up from its bottom. It counts
// in every box that holds it. Every view may have any strides.
#pragma once

#include <cstdint>
#include <limits>

#include "voxops/box.h"
#include "voxops/context.h"
#include "voxops/reduction.h"
#include "voxops/view.h"

namespace voxops {

struct RoiPooling {
  Reduction reduction = Reduction::kMax;                     // or kMean
  int64_t max_points = std::numeric_limits<int64_t>::max();  // a cell uses its first so many
  BoxOrigin origin = BoxOrigin::kBottom;
};

void roiaware_pool3d(const ConstView& points, const ConstView& features, const ConstView& boxes,
                     const RoiPooling& pooling, const View& output, const Context& context = {});

// Overwrites `grad_features`. It finds the points again, so the forward pass keeps nothing. A mean
// does not read the features' values.
void roiaware_pool3d_backward(const ConstView& grad_output, const ConstView& points,
                              const ConstView& features, const ConstView& boxes,
                              const RoiPooling& pooling, const View& grad_features,
                              const Context& context = {});

}  // namespace voxops
