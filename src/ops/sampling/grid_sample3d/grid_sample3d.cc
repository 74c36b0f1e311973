#include "voxops/grid_sample3d.h"

#include <string>

#include "ops/front_end.h"
#include "ops/sampling/grid_sample3d/kernels.h"

namespace voxops {

namespace op = ops::sampling::grid_sample3d;

namespace {

// Tap indices are int32, and reflection may double them.
constexpr int64_t kLongestAxis = int64_t{1} << 30;

// Returns the output's shape.
Dims check_inputs(const Check& check, const ConstView& input, const ConstView& grid,
                  Sampling sampling) {
  check.option("interpolation", sampling.interpolation, Interpolation::kCubic);
  check.option("padding", sampling.padding, Padding::kReflection);
  check.floating("input", input);
  check.geometry("grid", grid, input.dtype);
  check.shape("input", input, "(N, C, D, H, W)", {kAny, kAny, kAny, kAny, kAny});
  check.shape("grid", grid, "(N, Do, Ho, Wo, 3) with input's N",
              {input.shape[0], kAny, kAny, kAny, 3});
  for (const int64_t size : op::spatial(input.shape)) {
    if (size > kLongestAxis) {
      check.bad_value("input", "have D, H and W of at most 2^30", to_string(input.shape));
    }
  }
  return {input.shape[0], input.shape[1], grid.shape[1], grid.shape[2], grid.shape[3]};
}

void input_gradient(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                    const View& grad_input, const Context& context) {
  VOXOPS_RETURN_IF_CUDA(
      context, op::input_gradient_on_cuda(grad_output, grid, sampling, grad_input, context));
  op::input_gradient_on_cpu(grad_output, grid, sampling, grad_input, context);
}

void grid_gradient(const ConstView& grad_output, const ConstView& input, const ConstView& grid,
                   Sampling sampling, const View& grad_grid, const Context& context) {
  if (sampling.interpolation == Interpolation::kNearest) return ops::clear(grad_grid, context);
  VOXOPS_RETURN_IF_CUDA(
      context, op::grid_gradient_on_cuda(grad_output, input, grid, sampling, grad_grid, context));
  op::grid_gradient_on_cpu(grad_output, input, grid, sampling, grad_grid, context);
}

}  // namespace

void grid_sample3d(const ConstView& input, const ConstView& grid, Sampling sampling,
                   const View& output, const Context& context) {
  const Check check("grid_sample3d");
  check.output("output", output, input.dtype, check_inputs(check, input, grid, sampling));
  if (!ops::needs_kernel({output}, {input}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::sample_on_cuda(input, grid, sampling, output, context));
  op::sample_on_cpu(input, grid, sampling, output, context);
}

void grid_sample3d_backward(const ConstView& grad_output, const ConstView& input,
                            const ConstView& grid, Sampling sampling,
                            const std::optional<View>& grad_input,
                            const std::optional<View>& grad_grid, const Context& context) {
  const Check check("grid_sample3d_backward");
  check.shape("grad_output", grad_output, check_inputs(check, input, grid, sampling));
  check.dtype("grad_output", grad_output, input.dtype);
  if (grad_input) check.output("grad_input", *grad_input, input.dtype, input.shape);
  if (grad_grid) check.output("grad_grid", *grad_grid, grid.dtype, grid.shape);
  if (!ops::needs_kernel({grad_input, grad_grid}, {grad_output, input}, context)) return;

  if (grad_input) input_gradient(grad_output, grid, sampling, *grad_input, context);
  if (grad_grid) grid_gradient(grad_output, input, grid, sampling, *grad_grid, context);
}

}  // namespace voxops
