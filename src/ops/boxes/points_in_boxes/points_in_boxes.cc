#include "voxops/points_in_boxes.h"

#include "ops/boxes/points_in_boxes/kernels.h"
#include "ops/front_end.h"

namespace voxops {

namespace op = ops::boxes::points_in_boxes;

void points_in_boxes(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                     const View& first, const Context& context) {
  const Check check("points_in_boxes");
  check.option("origin", origin, BoxOrigin::kCenter);
  check.cloud_with("boxes", points, boxes, 7);
  check.contiguous_output("first", first, DType::kInt64, {points.shape[0], points.shape[1]});
  if (!ops::needs_kernel({first}, {}, context)) return;
  const op::Scene scene{{points, 2}, {boxes, 2}, origin};
  auto* to = static_cast<int64_t*>(first.data);
  VOXOPS_RETURN_IF_CUDA(context, op::first_on_cuda(scene, to, context));
  op::first_on_cpu(scene, to, context);
}

void points_in_boxes_mask(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                          const View& mask, const Context& context) {
  const Check check("points_in_boxes_mask");
  check.option("origin", origin, BoxOrigin::kCenter);
  check.cloud_with("boxes", points, boxes, 7);
  check.contiguous_output("mask", mask, DType::kBool,
                          {points.shape[0], points.shape[1], boxes.shape[1]});
  if (!ops::needs_kernel({mask}, {}, context)) return;
  const op::Scene scene{{points, 2}, {boxes, 2}, origin};
  auto* to = static_cast<bool*>(mask.data);
  VOXOPS_RETURN_IF_CUDA(context, op::mask_on_cuda(scene, to, context));
  op::mask_on_cpu(scene, to, context);
}

}  // namespace voxops
