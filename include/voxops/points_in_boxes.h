// Which boxes hold each point.
//
//   points  (B, N, 3)   any float type
//   boxes   (B, M, 7)   the same, or one is float32 and the other a half type; see box.h
//   first   (B, N)      int64: the first box that holds the point, or -1
//   mask    (B, N, M)   bool
//
// The outputs are contiguous; the inputs may have any strides.
#pragma once

#include "voxops/box.h"
#include "voxops/context.h"
#include "voxops/stacked.h"
#include "voxops/view.h"

namespace voxops {

void points_in_boxes(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                     const View& first, const Context& context = {});

// `points` and `boxes` have as many clouds. `first` is (N): a row of `boxes`, or -1.
void points_in_boxes_stacked(const Stacked& points, const Stacked& boxes, BoxOrigin origin,
                             const View& first, const Context& context = {});

void points_in_boxes_mask(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                          const View& mask, const Context& context = {});

}  // namespace voxops
