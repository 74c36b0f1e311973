// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "base/check.h"
#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops::ops::pooling::adaptive_max_pool3d {

void pool_on_cpu(const ConstView& input, const View& output, const View& indices,
                 const Context& context);
void pool_on_cuda(const ConstView& input, const View& output, const View& indices,
                  const Context& context);

// Throws for an index out of range, before it writes.
void gradient_on_cpu(const ConstView& grad_output, const ConstView& indices, const View& grad_input,
                     const Check& check, const Context& context);
// Skips an index out of range.
void gradient_on_cuda(const ConstView& grad_output, const ConstView& indices,
                      const View& grad_input, const Context& context);

}  // namespace voxops::ops::pooling::adaptive_max_pool3d
