#include "voxops/nms_bev.h"

#include <string>

#include "ops/boxes/nms_bev/kernels.h"
#include "ops/front_end.h"

namespace voxops {

namespace op = ops::boxes::nms_bev;

void nms_bev(const ConstView& boxes, const ConstView& scores, const ConstView& labels,
             double iou_threshold, const View& kept, const View& count, const Context& context) {
  const Check check("nms_bev");
  check.boxes("boxes", boxes, true);
  check.fits_int32("boxes", boxes.shape, boxes.shape[0]);
  check.floating("scores", scores);
  check.shape("scores", scores, {boxes.shape[0]});
  check.integer("labels", labels);
  check.shape("labels", labels, scores.shape);
  if (!(iou_threshold >= 0)) {
    check.bad_value("iou_threshold", "be at least 0", std::to_string(iou_threshold));
  }
  check.contiguous_output("kept", kept, DType::kInt64, scores.shape);
  check.contiguous_output("count", count, DType::kInt64, {1});
  if (!ops::needs_kernel({count}, {boxes}, context)) return;
  const op::Job job{unbatched(boxes),
                    unbatched(scores),
                    unbatched(labels),
                    iou_threshold,
                    static_cast<int64_t*>(kept.data),
                    static_cast<int64_t*>(count.data)};
  VOXOPS_RETURN_IF_CUDA(context, op::suppress_on_cuda(job, context));
  op::suppress_on_cpu(job, context);
}

}  // namespace voxops
