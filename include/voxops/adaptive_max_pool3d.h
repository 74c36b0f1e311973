// The maximum over each cell of a grid laid across a volume.
//
//   input    (N, C, D, H, W)     any float type and strides; D, H and W at least 1
//   output   (N, C, Do, Ho, Wo)  input's type, contiguous
//   indices  (N, C, Do, Ho, Wo)  int64, contiguous: (z H + y) W + x of each maximum
//
// On an axis of size I pooled to O, output o covers [floor(o I / O), ceil((o + 1) I / O)). Of equal
// maxima the first wins, and -0 equals +0. NaN beats every other value, and the last NaN wins.
#pragma once

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

void adaptive_max_pool3d(const ConstView& input, const View& output, const View& indices,
                         const Context& context = {});

// Overwrites grad_input, which has the input's shape, with the sum of the gradients whose index
// names each voxel. `indices` is int32 or int64. Every view may have any strides, and grad_input
// may even overlap the other two.
void adaptive_max_pool3d_backward(const ConstView& grad_output, const ConstView& indices,
                                  const View& grad_input, const Context& context = {});

}  // namespace voxops
