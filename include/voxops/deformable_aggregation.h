// Deformable aggregation: each anchor sums samples of L feature maps in each of N cameras.
//
//   features   (B, S, C)            any float type; S < 2^31 - 1
//   shapes     (N, L, 2)            int32 or int64: each map's (H, W)
//   starts     (N, L)               int32 or int64: pixel (r, c) is row start + r W + c
//   locations  (B, A, P, N, 2)      (x, y), with 0 and 1 at the image's outer edges
//   weights    (B, A, P, N, L, G)   G divides C, and P N L G < 2^31 - 1
//   output     (B, A, C)            features' type
//
// `locations` and `weights` are float32, or float64 if `features` is. They, the output and the
// gradients are contiguous; every other view may have any strides.
//
// A sample blends the four pixels around (x W - 0.5, y H - 0.5), and those off the map are zero. A
// location adds nothing, and has zero gradients, unless both x and y lie strictly between 0 and 1.
// A map that does not lie within `features` is refused, or on CUDA reads as zero.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

// output[b, a, c] is the sum over p, n and l of weights[b, a, p, n, l, c / (C / G)] times channel c
// of the sample of map (n, l).
void deformable_aggregation(const ConstView& features, const ConstView& shapes,
                            const ConstView& starts, const ConstView& locations,
                            const ConstView& weights, const View& output,
                            const Context& context = {});

// Overwrites the gradients that are given.
void deformable_aggregation_backward(const ConstView& grad_output, const ConstView& features,
                                     const ConstView& shapes, const ConstView& starts,
                                     const ConstView& locations, const ConstView& weights,
                                     const std::optional<View>& grad_features,
                                     const std::optional<View>& grad_locations,
                                     const std::optional<View>& grad_weights,
                                     const Context& context = {});

}  // namespace voxops
