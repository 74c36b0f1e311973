#include "voxops/group_points.h"

#include "ops/front_end.h"
#include "ops/points/group_points/kernels.h"

namespace voxops {

namespace op = ops::points::group_points;

namespace {

// Returns the output's shape.
Dims check_gather(const Check& check, std::string_view name, const ConstView& features,
                  const ConstView& indices, bool blended, const Context& context) {
  check.floating(name, features);
  check.integer("indices", indices);
  check.shape(name, features, "(B, C, N)", {kAny, kAny, kAny});
  const int64_t batches = features.shape[0];
  check.shape("indices", indices, blended ? "(B, M, k)" : "(B, M)",
              blended ? Dims{batches, kAny, kAny} : Dims{batches, kAny});
  ops::check_indices(check, "indices", indices, {0, features.shape[2]}, context);
  return {batches, features.shape[1], indices.shape[1]};
}

Dims check_blend(const Check& check, const ConstView& features, const ConstView& indices,
                 const ConstView& weights, const Context& context) {
  check.fits_int32("features", features.shape, features.shape[2]);
  check.fits_int32("indices", indices.shape, per_batch(indices.shape));
  check.dtype("weights", weights, features.dtype);
  check.shape("weights", weights, indices.shape);
  return check_gather(check, "features", features, indices, true, context);
}

void gather(const op::Gather& job, const Context& context) {
  VOXOPS_RETURN_IF_CUDA(context, op::gather_on_cuda(job, context));
  op::gather_on_cpu(job, context);
}

op::Terms terms_of(const ConstView& indices) { return {ConstTable(indices), indices.shape[2]}; }

}  // namespace

void group_points(const ConstView& features, const ConstView& indices, const View& output,
                  const Context& context) {
  const Check check("group_points");
  check.output("output", output, features.dtype,
               check_gather(check, "features", features, indices, false, context));
  if (!ops::needs_kernel({output}, {features}, context)) return;
  gather({{features, 1}, {ConstTable(indices)}, std::nullopt, {output, 1}}, context);
}

void group_points_backward(const ConstView& grad_output, const ConstView& indices,
                           const View& grad_features, const Context& context) {
  const Check check("group_points_backward");
  check.shape("grad_output", grad_output,
              check_gather(check, "grad_features", grad_features, indices, false, context));
  check.output("grad_features", grad_features, grad_output.dtype, grad_features.shape);
  if (!ops::needs_kernel({grad_features}, {grad_output}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::scatter_on_cuda({grad_output, 1}, ConstTable(indices),
                                                     {grad_features, 1}, context));
  op::scatter_on_cpu({grad_output, 1}, ConstTable(indices), {grad_features, 1}, context);
}

void interpolate_points(const ConstView& features, const ConstView& indices,
                        const ConstView& weights, const View& output, const Context& context) {
  const Check check("interpolate_points");
  check.output("output", output, features.dtype,
               check_blend(check, features, indices, weights, context));
  if (!ops::needs_kernel({output}, {features, weights}, context)) return;
  gather({{features, 1}, terms_of(indices), ConstTable(weights), {output, 1}}, context);
}

void interpolate_points_backward(const ConstView& grad_output, const ConstView& features,
                                 const ConstView& indices, const ConstView& weights,
                                 const std::optional<View>& grad_features,
                                 const std::optional<View>& grad_weights, const Context& context) {
  const Check check("interpolate_points_backward");
  check.shape("grad_output", grad_output, check_blend(check, features, indices, weights, context));
  check.dtype("grad_output", grad_output, features.dtype);
  if (grad_features) check.output("grad_features", *grad_features, features.dtype, features.shape);
  if (grad_weights) {
    check.contiguous_output("grad_weights", *grad_weights, features.dtype, weights.shape);
  }
  if (!ops::needs_kernel({grad_features, grad_weights}, {features, weights}, context)) return;
  const op::Gradients job{{grad_output, 1},           {features, 1},
                          terms_of(indices),          ConstTable(weights),
                          table_of(grad_features, 1), table_of(grad_weights, 0)};
  VOXOPS_RETURN_IF_CUDA(context, op::gradients_on_cuda(job, context));
  op::gradients_on_cpu(job, context);
}

}  // namespace voxops
