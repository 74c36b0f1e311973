#include "voxops/points_in_boxes.h"

#include "ops/boxes/points_in_boxes/kernels.h"
#include "ops/front_end.h"
#include "ops/stacked.h"

namespace voxops {

namespace op = ops::boxes::points_in_boxes;

namespace {

void check_scene(const Check& check, const ConstView& points, const ConstView& boxes,
                 BoxOrigin origin) {
  check.option("origin", origin, BoxOrigin::kCenter);
  check.cloud(points);
  check.beside("boxes", boxes, 7, points);
}

void find_first(const op::Scene& scene, const View& first, const Context& context) {
  if (!ops::needs_kernel({first}, {}, context)) return;
  auto* to = static_cast<int64_t*>(first.data);
  VOXOPS_RETURN_IF_CUDA(context, op::first_on_cuda(scene, to, context));
  op::first_on_cpu(scene, to, context);
}

}  // namespace

void points_in_boxes(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                     const View& first, const Context& context) {
  const Check check("points_in_boxes");
  check_scene(check, points, boxes, origin);
  check.contiguous_output("first", first, DType::kInt64, {points.shape[0], points.shape[1]});
  find_first({Clouds(points), Clouds(boxes), origin}, first, context);
}

void points_in_boxes_stacked(const Stacked& points, const Stacked& boxes, BoxOrigin origin,
                             const View& first, const Context& context) {
  const Check check("points_in_boxes_stacked");
  check.option("origin", origin, BoxOrigin::kCenter);
  const op::Scene scene{ops::checked_stack(check, "points", points, 3, context),
                        ops::checked_stack_beside(check, "boxes", boxes, 7, points, context),
                        origin};
  check.contiguous_output("first", first, DType::kInt64, {scene.points.total()});
  find_first(scene, first, context);
}

void points_in_boxes_mask(const ConstView& points, const ConstView& boxes, BoxOrigin origin,
                          const View& mask, const Context& context) {
  const Check check("points_in_boxes_mask");
  check_scene(check, points, boxes, origin);
  check.contiguous_output("mask", mask, DType::kBool,
                          {points.shape[0], points.shape[1], boxes.shape[1]});
  if (!ops::needs_kernel({mask}, {}, context)) return;
  const op::Scene scene{Clouds(points), Clouds(boxes), origin};
  auto* to = static_cast<bool*>(mask.data);
  VOXOPS_RETURN_IF_CUDA(context, op::mask_on_cuda(scene, to, context));
  op::mask_on_cpu(scene, to, context);
}

}  // namespace voxops
