#include "bindings/bind.h"

#include "voxops/box_iou.h"

namespace voxops::bindings {

void bind_box_iou(nb::module_& module) {
  def(module, "box_iou_bev",
      [](const Array& a, const Array& b, uint8_t measure, const Array& result) {
        box_iou_bev(view(a), view(b), OverlapMeasure{measure}, view(result), torch_context(a));
      });
  def(module, "box_iou3d", [](const Array& a, const Array& b, uint8_t origin, const Array& result) {
    box_iou3d(view(a), view(b), BoxOrigin{origin}, view(result), torch_context(a));
  });
  def(module, "box_iou_bev_backward",
      [](const Array& grad_result, const Array& a, const Array& b, uint8_t measure,
         const std::optional<Array>& grad_a, const std::optional<Array>& grad_b) {
        box_iou_bev_backward(view(grad_result), view(a), view(b), OverlapMeasure{measure},
                             view(grad_a), view(grad_b), torch_context(a));
      });
  def(module, "box_iou3d_backward",
      [](const Array& grad_result, const Array& a, const Array& b, uint8_t origin,
         const std::optional<Array>& grad_a, const std::optional<Array>& grad_b) {
        box_iou3d_backward(view(grad_result), view(a), view(b), BoxOrigin{origin}, view(grad_a),
                           view(grad_b), torch_context(a));
      });
}

}  // namespace voxops::bindings
