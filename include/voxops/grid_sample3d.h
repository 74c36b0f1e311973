// Samples a volume at arbitrary positions.
//
//   output[n, c, p] = sum over taps (x, y, z) of w(x) w(y) w(z) input[n, c, z, y, x]
//
//   input   (N, C, D, H, W)     any float type; D, H and W at most 2^30
//   grid    (N, Do, Ho, Wo, 3)  (x, y, z); input's type, or float32 beside a half type
//   output  (N, C, Do, Ho, Wo)  input's type
//
// On an axis of size S, the coordinate g is the position u = (g + 1)(S - 1) / 2 with aligned
// corners, and u = ((g + 1) S - 1) / 2 without. A coordinate with no position (NaN; an infinity
// under zeros or reflection) samples 0 and has zero gradients, as does any in an empty volume.
// Every view may have any strides.
#pragma once

#include <cstdint>
#include <optional>

#include "voxops/context.h"
#include "voxops/sampling.h"
#include "voxops/view.h"

namespace voxops {

void grid_sample3d(const ConstView& input, const ConstView& grid, Sampling sampling,
                   const View& output, const Context& context = {});

// Overwrites the gradients that are given. Each has the shape and type of what it belongs to.
void grid_sample3d_backward(const ConstView& grad_output, const ConstView& input,
                            const ConstView& grid, Sampling sampling,
                            const std::optional<View>& grad_input,
                            const std::optional<View>& grad_grid, const Context& context = {});

}  // namespace voxops
