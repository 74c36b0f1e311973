// Gathers the features of the points that `indices` names, as they are or blended.
//
//   features  (B, C, N)              any float type
//   indices   (B, M), or (B, M, k)   int32 or int64, in [0, N)
//   weights   (B, M, k)              features' type; N and M k are below 2^31 - 1
//   output    (B, C, M)
//
// `grad_weights` is contiguous; every other view may have any strides.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

// output[b, :, m] = features[b, :, indices[b, m]]
void group_points(const ConstView& features, const ConstView& indices, const View& output,
                  const Context& context = {});

void group_points_backward(const ConstView& grad_output, const ConstView& indices,
                           const View& grad_features, const Context& context = {});

// output[b, :, m] is the sum over j of weights[b, m, j] * features[b, :, indices[b, m, j]].
void interpolate_points(const ConstView& features, const ConstView& indices,
                        const ConstView& weights, const View& output, const Context& context = {});

// Overwrites the gradients that are given.
void interpolate_points_backward(const ConstView& grad_output, const ConstView& features,
                                 const ConstView& indices, const ConstView& weights,
                                 const std::optional<View>& grad_features,
                                 const std::optional<View>& grad_weights,
                                 const Context& context = {});

}  // namespace voxops
