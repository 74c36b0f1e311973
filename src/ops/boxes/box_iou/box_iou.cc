#include "voxops/box_iou.h"

#include "ops/boxes/box_iou/kernels.h"
#include "ops/front_end.h"

namespace voxops {

namespace op = ops::boxes::box_iou;

namespace {

void compare(const Check& check, const ConstView& a, const ConstView& b,
             std::optional<BoxOrigin> origin, OverlapMeasure measure, const View& result,
             const Context& context) {
  check.option("measure", measure, OverlapMeasure::kShared);
  if (origin) check.option("origin", *origin, BoxOrigin::kCenter);
  check.boxes("a", a, !origin);
  check.boxes("b", b, !origin);
  check.same_compute_type("b", b, a.dtype);
  const bool aligned = result.shape.rank() == 1;
  if (aligned) check.shape("b", b, {a.shape[0], b.shape[1]});
  check.contiguous_output("result", result, is_half(a.dtype) ? b.dtype : a.dtype,
                          aligned ? Dims{a.shape[0]} : Dims{a.shape[0], b.shape[0]});
  if (!ops::needs_kernel({result}, {}, context)) return;
  const op::Comparison job{unbatched(a), unbatched(b), origin, measure, aligned, unbatched(result)};
  VOXOPS_RETURN_IF_CUDA(context, op::compare_on_cuda(job, context));
  op::compare_on_cpu(job, context);
}

}  // namespace

void box_iou_bev(const ConstView& a, const ConstView& b, OverlapMeasure measure, const View& result,
                 const Context& context) {
  compare(Check("box_iou_bev"), a, b, std::nullopt, measure, result, context);
}

void box_iou3d(const ConstView& a, const ConstView& b, BoxOrigin origin, const View& result,
               const Context& context) {
  compare(Check("box_iou3d"), a, b, origin, OverlapMeasure::kOverUnion, result, context);
}

}  // namespace voxops
