#include "bindings/bind.h"

#include "voxops/nms_bev.h"

namespace voxops::bindings {

void bind_nms_bev(nb::module_& module) {
  def(module, "nms_bev",
      [](const Array& boxes, const Array& scores, const Array& labels, double iou_threshold,
         const Array& kept, const Array& count) {
        nms_bev(view(boxes), view(scores), view(labels), iou_threshold, view(kept), view(count),
                torch_context(boxes));
      });
}

}  // namespace voxops::bindings
