// The sampling half of a deformable convolution. The caller multiplies the columns by its weights,
// and bounds their memory by taking a few output pixels at a time.
//
//   input      (B, H, W, G, D)   float32 or float64, in G offset groups; H W < 2^31 - 1
//   positions  (B, T, G, 2)      (x, y) of T taps, in pixels: (0, 0) is the first pixel's centre
//   mask       (B, T, G)
//   columns    (B, T, G, D)
//
// All have one type. `input` and `grad_columns` may have any strides; the others are contiguous.
// A position that is not finite gives zeros, and has zero gradients.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

// columns[b, t, g] is mask[b, t, g] times the blend of the four pixels around positions[b, t, g].
// Those off the image are zero.
void deformable_columns(const ConstView& input, const ConstView& positions, const ConstView& mask,
                        const View& columns, const Context& context = {});

// Adds to `grad_input`, so that calls for different taps sum up, and overwrites the other two.
void deformable_columns_backward(const ConstView& grad_columns, const ConstView& input,
                                 const ConstView& positions, const ConstView& mask,
                                 const std::optional<View>& grad_input,
                                 const std::optional<View>& grad_positions,
                                 const std::optional<View>& grad_mask, const Context& context = {});

}  // namespace voxops
