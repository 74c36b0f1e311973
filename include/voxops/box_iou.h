// How much rotated boxes overlap.
//
//   a       (Na, 7), or seen from above also (Na, 5): x, y, dx, dy, yaw; any float type
//   b       (Nb, 7) or (Nb, 5); the same type, or one is float32 and the other a half type
//   result  (Na, Nb), or (N) to compare only a[i] with b[i]; the wider of the two types
//
// The arithmetic is in double. A box that is not finite, or has a size of zero or less, overlaps
// nothing. The result is contiguous; the inputs may have any strides.
#pragma once

#include <cstdint>
#include <optional>

#include "voxops/box.h"
#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

void box_iou_bev(const ConstView& a, const ConstView& b, OverlapMeasure measure, const View& result,
                 const Context& context = {});

void box_iou3d(const ConstView& a, const ConstView& b, BoxOrigin origin, const View& result,
               const Context& context = {});

// The gradients that are asked for, which are contiguous and have their boxes' shapes and types.
// `grad_result` has the result's shape and type, and any strides.
//
// A pair that shares nothing, or only touches, adds zero. Where two faces are flush, to within the
// rounding of float32 (of float64 for such boxes), this is the mean of the one-sided derivatives.
void box_iou_bev_backward(const ConstView& grad_result, const ConstView& a, const ConstView& b,
                          OverlapMeasure measure, const std::optional<View>& grad_a,
                          const std::optional<View>& grad_b, const Context& context = {});

void box_iou3d_backward(const ConstView& grad_result, const ConstView& a, const ConstView& b,
                        BoxOrigin origin, const std::optional<View>& grad_a,
                        const std::optional<View>& grad_b, const Context& context = {});

}  // namespace voxops
