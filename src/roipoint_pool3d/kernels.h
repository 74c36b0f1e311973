// The CPU and CUDA kernels. They take arguments whose shapes and types are checked.
#pragma once

#include "runtime/check.h"
#include "voxops/roipoint_pool3d.h"

namespace voxops::roipoint {

// `pooled` is not empty.
void pool_on_cpu(const ConstView& points, const ConstView& features, const ConstView& boxes,
                 BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                 const Context& context);
void pool_on_cuda(const ConstView& points, const ConstView& features, const ConstView& boxes,
                  BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                  const Context& context);

// Checks the indices' values, against `points` in a batch element, before it writes.
void gradient_on_cpu(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                     const std::optional<View>& grad_points,
                     const std::optional<View>& grad_features, const Check& check,
                     const Context& context);
// `points` is the number in a batch element.
void gradient_on_cuda(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                      const std::optional<View>& grad_points,
                      const std::optional<View>& grad_features, const Context& context);

}  // namespace voxops::roipoint
