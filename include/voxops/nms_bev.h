// Keeps each box unless its `box_iou_bev` with a better one that is kept, and has the same label,
// is above the threshold.
//
//   boxes   (N, 7) or (N, 5)   any float type; N < 2^31 - 1
//   scores  (N)                any float type. Ties keep their order, and NaN is the worst
//   labels  (N)                int32 or int64
//   kept    (N)                int64: starts with the indices of the kept boxes, best first
//   count   (1)                int64: how many those are
//
// Unless the boxes are float64, the IoU and the threshold are compared as float32. The outputs are
// contiguous; the inputs may have any strides.
#pragma once

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

void nms_bev(const ConstView& boxes, const ConstView& scores, const ConstView& labels,
             double iou_threshold, const View& kept, const View& count,
             const Context& context = {});

}  // namespace voxops
