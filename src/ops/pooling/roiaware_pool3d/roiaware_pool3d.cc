#include "voxops/roiaware_pool3d.h"

#include <string>

#include "ops/front_end.h"
#include "ops/pooling/roiaware_pool3d/kernels.h"

namespace voxops {

namespace op = ops::pooling::roiaware_pool3d;

namespace {

// `pooled` is the shape of the output.
op::Scene checked_scene(const Check& check, const ConstView& points, const ConstView& features,
                        const ConstView& boxes, const RoiPooling& pooling, const Dims& pooled) {
  check.option("origin", pooling.origin, BoxOrigin::kCenter);
  if (pooling.reduction != Reduction::kMax && pooling.reduction != Reduction::kMean) {
    check.bad_value("reduction", "be a max or a mean",
                    std::to_string(static_cast<int>(pooling.reduction)));
  }
  check.not_negative("max_points", {pooling.max_points});
  check.floating("features", features);
  check.geometry("points", points, features.dtype);
  check.geometry("boxes", boxes, features.dtype);
  check.shape("points", points, "(N, 3)", {kAny, 3});
  if (points.shape[0] > int64_t{1} << 30) {
    check.bad_value("points", "number at most 2^30", to_string(points.shape));
  }
  check.shape("features", features, "(N, C) with points' N", {points.shape[0], kAny});
  if (capped_product({pooled[1], pooled[2], pooled[3]}) > int64_t{1} << 30) {
    check.bad_value("output_size", "have at most 2^30 cells",
                    to_string({pooled[1], pooled[2], pooled[3]}));
  }
  check.boxes("boxes", boxes, false);
  return {unbatched(points),
          unbatched(features),
          unbatched(boxes),
          pooling,
          {static_cast<int32_t>(pooled[1]), static_cast<int32_t>(pooled[2]),
           static_cast<int32_t>(pooled[3])}};
}

}  // namespace

void roiaware_pool3d(const ConstView& points, const ConstView& features, const ConstView& boxes,
                     const RoiPooling& pooling, const View& output, const Context& context) {
  const Check check("roiaware_pool3d");
  const auto scene = checked_scene(check, points, features, boxes, pooling, output.shape);
  check.output("output", output, features.dtype,
               {boxes.shape[0], kAny, kAny, kAny, features.shape[1]});
  if (!ops::needs_kernel({output}, {points}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::pool_on_cuda(scene, {output, 4}, context));
  op::pool_on_cpu(scene, {output, 4}, context);
}

void roiaware_pool3d_backward(const ConstView& grad_output, const ConstView& points,
                              const ConstView& features, const ConstView& boxes,
                              const RoiPooling& pooling, const View& grad_features,
                              const Context& context) {
  const Check check("roiaware_pool3d_backward");
  const auto scene = checked_scene(check, points, features, boxes, pooling, grad_output.shape);
  check.dtype("grad_output", grad_output, features.dtype);
  check.shape("grad_output", grad_output, "(R, X, Y, Z, C) with the others' R and C",
              {boxes.shape[0], kAny, kAny, kAny, features.shape[1]});
  check.output("grad_features", grad_features, features.dtype, features.shape);
  if (!ops::needs_kernel({grad_features}, {grad_output}, context)) return;
  const Table to = unbatched(grad_features);
  VOXOPS_RETURN_IF_CUDA(context, op::gradient_on_cuda(scene, {grad_output, 4}, to, context));
  op::gradient_on_cpu(scene, {grad_output, 4}, to, context);
}

}  // namespace voxops
