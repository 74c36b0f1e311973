// Collects the first S points inside each box, with their features.
//
//   points    (B, N, 3)         features' type, or float32 beside a half type
//   features  (B, N, C)         any float type
//   boxes     (B, M, 7)         as points; see box.h
//   pooled    (B, M, S, 3 + C)  features' type: a point's own x, y and z, then its features
//   counts    (B, M)            int64: how many distinct points were kept
//   indices   (B, M, S)         int64: the point in each slot
//
// With 0 < n < S points inside, slot k repeats hit k mod n. With none, `pooled` is zero and
// `indices` is -1. The outputs are contiguous; the inputs may have any strides.
#pragma once

#include <optional>

#include "voxops/box.h"
#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

void roipoint_pool3d(const ConstView& points, const ConstView& features, const ConstView& boxes,
                     BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                     const Context& context = {});

// Overwrites the gradients that are given with the sum over the slots that hold each point.
// `indices` is int32 or int64. Every view may have any strides.
void roipoint_pool3d_backward(const ConstView& grad_pooled, const ConstView& indices,
                              const std::optional<View>& grad_points,
                              const std::optional<View>& grad_features,
                              const Context& context = {});

}  // namespace voxops
