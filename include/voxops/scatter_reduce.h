// Reduces the rows that name each cell: output[v] = reduce of features[i] where index[i] is v.
//
//   features  (N, C)  any float type
//   index     (N)     int32 or int64: below V, or -1 to drop the row
//   output    (V, C)  features' type
//   winners   (V, C)  int64, contiguous: the row that a max or min came from, or -1
//
// The other views may have any strides. A cell's sum is taken in an order that only `index` sets.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/reduction.h"
#include "voxops/view.h"

namespace voxops {

// Only a max or a min may be asked for its winners.
void scatter_reduce(const ConstView& features, const ConstView& index, Reduction reduction,
                    const View& output, const std::optional<View>& winners,
                    const Context& context = {});

// Overwrites `grad_features`. A max or a min needs its winners.
void scatter_reduce_backward(const ConstView& grad_output, const ConstView& index,
                             Reduction reduction, const std::optional<ConstView>& winners,
                             const View& grad_features, const Context& context = {});

}  // namespace voxops
