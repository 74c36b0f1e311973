#include "voxops/points_in_boxes.h"

#include "points_in_boxes/kernels.h"
#include "runtime/backend.h"
#include "runtime/check.h"

namespace voxops {

void points_in_boxes(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                     const View& first, const Context& context) {
  const Check check("points_in_boxes");
  check.option("origin", origin, BoxOrigin::kCenter);
  check.cloud_and("boxes", points, boxes, 7);
  check.contiguous_output("first", first, DType::kInt64, {points.shape[0], points.shape[1]});
  if (first.empty()) return;
  const holders::Scene scene{{points, 2}, {boxes, 2}, origin};
  auto* to = static_cast<int64_t*>(first.data);
  VOXOPS_RETURN_IF_CUDA(context, holders::first_on_cuda(scene, to, context));
  holders::first_on_cpu(scene, to, context);
}

void points_in_boxes_mask(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                          const View& mask, const Context& context) {
  const Check check("points_in_boxes_mask");
  check.option("origin", origin, BoxOrigin::kCenter);
  check.cloud_and("boxes", points, boxes, 7);
  check.contiguous_output("mask", mask, DType::kBool,
                          {points.shape[0], points.shape[1], boxes.shape[1]});
  if (mask.empty()) return;
  const holders::Scene scene{{points, 2}, {boxes, 2}, origin};
  auto* to = static_cast<bool*>(mask.data);
  VOXOPS_RETURN_IF_CUDA(context, holders::mask_on_cuda(scene, to, context));
  holders::mask_on_cpu(scene, to, context);
}

}  // namespace voxops
