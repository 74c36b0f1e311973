// The CPU and CUDA kernels. They take arguments whose shapes and types are checked.
#pragma once

#include "runtime/check.h"
#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops::max_pool {

// `output` is not empty.
void pool_on_cpu(const ConstView& input, const View& output, const View& indices,
                 const Context& context);
void pool_on_cuda(const ConstView& input, const View& output, const View& indices,
                  const Context& context);

// Checks the indices' values before it writes.
void gradient_on_cpu(const ConstView& grad_output, const ConstView& indices, const View& grad_input,
                     const Check& check, const Context& context);
// An index out of range is passed over.
void gradient_on_cuda(const ConstView& grad_output, const ConstView& indices,
                      const View& grad_input, const Context& context);

}  // namespace voxops::max_pool
