// The maximum of the inputs in each window of `link_sites`, channel by channel.
//
//   features  (N, C)     any float type
//   sources   (taps, M)  int32, with a last stride of 1. An entry outside [0, N) is skipped
//   output    (M, C)     features' type
//   winners   (M, C)     int64, contiguous: the row that each value came from
//
// The first tap of equal maxima wins, and so does the first NaN. A window with no input gives 0,
// from row -1. The other views may have any strides.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

void sparse_max_pool(const ConstView& features, const ConstView& sources, const View& output,
                     const std::optional<View>& winners, const Context& context = {});

// Overwrites `grad_features` with the sum of the gradients that each row won. `targets` is
// (taps, N), like `sources`; the order of its taps changes only that of the sum.
void sparse_max_pool_backward(const ConstView& grad_output, const ConstView& winners,
                              const ConstView& targets, const View& grad_features,
                              const Context& context = {});

}  // namespace voxops
