#include "voxops/roipoint_pool3d.h"

#include <algorithm>

#include "ops/front_end.h"
#include "ops/pooling/roipoint_pool3d/kernels.h"

namespace voxops {

namespace op = ops::pooling::roipoint_pool3d;

void roipoint_pool3d(const ConstView& points, const ConstView& features, const ConstView& boxes,
                     BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                     const Context& context) {
  const Check check("roipoint_pool3d");
  check.option("origin", origin, BoxOrigin::kCenter);
  check.floating("features", features);
  check.geometry("points", points, features.dtype);
  check.geometry("boxes", boxes, features.dtype);
  check.cloud(points);
  check.beside("boxes", boxes, 7, points);
  const int64_t batches = points.shape[0];
  check.shape("features", features, "(B, N, C) with points' B and N",
              {batches, points.shape[1], kAny});
  const int64_t box_count = boxes.shape[1];
  const int64_t slots = indices.shape[2];
  check.contiguous_output("indices", indices, DType::kInt64, {batches, box_count, slots});
  check.contiguous_output("counts", counts, DType::kInt64, {batches, box_count});
  check.contiguous_output("pooled", pooled, features.dtype,
                          {batches, box_count, slots, 3 + features.shape[2]});
  if (!ops::needs_kernel({counts}, {pooled}, context)) return;
  VOXOPS_RETURN_IF_CUDA(
      context, op::pool_on_cuda(points, features, boxes, origin, pooled, counts, indices, context));
  op::pool_on_cpu(points, features, boxes, origin, pooled, counts, indices, context);
}

void roipoint_pool3d_backward(const ConstView& grad_pooled, const ConstView& indices,
                              const std::optional<View>& grad_points,
                              const std::optional<View>& grad_features, const Context& context) {
  const Check check("roipoint_pool3d_backward");
  check.floating("grad_pooled", grad_pooled);
  check.integer("indices", indices);
  const Dims& shape = grad_pooled.shape;
  check.shape("grad_pooled", grad_pooled, "(B, M, S, 3 + C)",
              {kAny, kAny, kAny, std::max<int64_t>(shape[3], 3)});
  check.shape("indices", indices, {shape[0], shape[1], shape[2]});
  if (!grad_points && !grad_features) return;

  const int64_t points = grad_points ? grad_points->shape[1] : grad_features->shape[1];
  if (grad_points) {
    check.geometry("grad_points", *grad_points, grad_pooled.dtype);
    check.output("grad_points", *grad_points, grad_points->dtype, {shape[0], points, 3});
  }
  if (grad_features) {
    check.output("grad_features", *grad_features, grad_pooled.dtype,
                 {shape[0], points, shape[3] - 3});
  }
  ops::check_indices(check, "indices", indices, {-1, points}, context);
  if (!ops::needs_kernel({grad_points, grad_features}, {grad_pooled}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::gradient_on_cuda(grad_pooled, indices, points, grad_points,
                                                      grad_features, context));
  op::gradient_on_cpu(grad_pooled, indices, points, grad_points, grad_features, context);
}

}  // namespace voxops
