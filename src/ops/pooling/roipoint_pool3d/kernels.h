// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "voxops/roipoint_pool3d.h"

namespace voxops::ops::pooling::roipoint_pool3d {

void pool_on_cpu(const ConstView& points, const ConstView& features, const ConstView& boxes,
                 BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                 const Context& context);
void pool_on_cuda(const ConstView& points, const ConstView& features, const ConstView& boxes,
                  BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                  const Context& context);

// `points` is how many a batch element has.
void gradient_on_cpu(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                     const std::optional<View>& grad_points,
                     const std::optional<View>& grad_features, const Context& context);
void gradient_on_cuda(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                      const std::optional<View>& grad_points,
                      const std::optional<View>& grad_features, const Context& context);

}  // namespace voxops::ops::pooling::roipoint_pool3d
