#include "voxops/adaptive_max_pool3d.h"

#include "ops/front_end.h"
#include "ops/pooling/adaptive_max_pool3d/kernels.h"

namespace voxops {

namespace op = ops::pooling::adaptive_max_pool3d;

namespace {

void check_volumes(const Check& check, std::string_view name, const ConstView& input,
                   std::string_view pooled_name, const ConstView& pooled) {
  check.floating(name, input);
  check.dtype(pooled_name, pooled, input.dtype);
  check.shape(name, input, "(N, C, D, H, W)", {kAny, kAny, kAny, kAny, kAny});
  check.shape(pooled_name, pooled, "(N, C, Do, Ho, Wo) with the input's N and C",
              {input.shape[0], input.shape[1], kAny, kAny, kAny});
}

}  // namespace

void adaptive_max_pool3d(const ConstView& input, const View& output, const View& indices,
                         const Context& context) {
  const Check check("adaptive_max_pool3d");
  check_volumes(check, "input", input, "output", output);
  check.contiguous_output("output", output, input.dtype, output.shape);
  check.contiguous_output("indices", indices, DType::kInt64, output.shape);
  if (!ops::needs_kernel({output, indices}, {}, context)) return;
  if (input.empty()) {
    check.bad_value("input", "have D, H and W of at least 1", to_string(input.shape));
  }
  VOXOPS_RETURN_IF_CUDA(context, op::pool_on_cuda(input, output, indices, context));
  op::pool_on_cpu(input, output, indices, context);
}

void adaptive_max_pool3d_backward(const ConstView& grad_output, const ConstView& indices,
                                  const View& grad_input, const Context& context) {
  const Check check("adaptive_max_pool3d_backward");
  check_volumes(check, "grad_input", grad_input, "grad_output", grad_output);
  check.integer("indices", indices);
  check.shape("indices", indices, grad_output.shape);
  check.output("grad_input", grad_input, grad_output.dtype, grad_input.shape);
  // Otherwise the kernel checks them, in a pass that it makes anyway.
  if (grad_input.empty()) ops::check_indices(check, "indices", indices, {0, 0}, context);
  if (!ops::needs_kernel({grad_input}, {grad_output}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::gradient_on_cuda(grad_output, indices, grad_input, context));
  op::gradient_on_cpu(grad_output, indices, grad_input, check, context);
}

}  // namespace voxops
