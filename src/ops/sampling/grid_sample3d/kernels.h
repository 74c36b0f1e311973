// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "ops/sampling/grid_sample3d/geometry.h"
#include "voxops/grid_sample3d.h"

namespace voxops::ops::sampling::grid_sample3d {

void sample_on_cpu(const ConstView& input, const ConstView& grid, Sampling sampling,
                   const View& output, const Context& context);
void sample_on_cuda(const ConstView& input, const ConstView& grid, Sampling sampling,
                    const View& output, const Context& context);

// Not for nearest, whose gradient is zero.
void grid_gradient_on_cpu(const ConstView& grad_output, const ConstView& input,
                          const ConstView& grid, Sampling sampling, const View& grad_grid,
                          const Context& context);
void grid_gradient_on_cuda(const ConstView& grad_output, const ConstView& input,
                           const ConstView& grid, Sampling sampling, const View& grad_grid,
                           const Context& context);

void input_gradient_on_cpu(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                           const View& grad_input, const Context& context);
void input_gradient_on_cuda(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                            const View& grad_input, const Context& context);

}  // namespace voxops::ops::sampling::grid_sample3d
