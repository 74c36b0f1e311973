// Multi-scale deformable attention: each head of each query sums samples of L feature maps.
//
//   value      (B, S, M, D)         any float type; S < 2^31 - 1
//   shapes     (L, 2)               int32 or int64: each map's (H, W)
//   starts     (L)                  int32 or int64: pixel (r, c) is row start + r W + c of `value`
//   locations  (B, Q, M, L, P, 2)   (x, y), with 0 and 1 at the map's outer edges
//   weights    (B, Q, M, L, P)      L P < 2^31 - 1
//   output     (B, Q, M, D)         value's type
//
// `locations` and `weights` are float32, or float64 if `value` is. They, the output and the
// gradients are contiguous; every other view may have any strides.
//
// A location that is not finite adds nothing, and has zero gradients. A map that does not lie
// within `value` is refused, or on CUDA reads as zero.
#pragma once

#include <cstdint>
#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

enum class AttentionMode : uint8_t {
  kBilinear,  // blends the four pixels around (x W - 0.5, y H - 0.5); those off the map are zero
  kDiscrete,  // reads pixel (x W + 0.5, y H + 0.5), rounded down and clamped to the map
};

// output[b, q, m] is the sum over l and p of weights[b, q, m, l, p] times head m's sample of map l.
void deformable_attention(const ConstView& value, const ConstView& shapes, const ConstView& starts,
                          const ConstView& locations, const ConstView& weights, AttentionMode mode,
                          const View& output, const Context& context = {});

// Overwrites the gradients that are given.
void deformable_attention_backward(const ConstView& grad_output, const ConstView& value,
                                   const ConstView& shapes, const ConstView& starts,
                                   const ConstView& locations, const ConstView& weights,
                                   AttentionMode mode, const std::optional<View>& grad_value,
                                   const std::optional<View>& grad_locations,
                                   const std::optional<View>& grad_weights,
                                   const Context& context = {});

}  // namespace voxops
