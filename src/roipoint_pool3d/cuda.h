// The CUDA kernels. They take checked arguments, which may be empty.
#pragma once

#include "voxops/roipoint_pool3d.h"

namespace voxops::roipoint {

void pool_on_cuda(const ConstView& points, const ConstView& features, const ConstView& boxes,
                  BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                  const Context& context);

// `points` is the number in a batch element.
void gradient_on_cuda(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                      const std::optional<View>& grad_points,
                      const std::optional<View>& grad_features, const Context& context);

}  // namespace voxops::roipoint
