#include "bindings/bind.h"

#include "voxops/points_in_boxes.h"

namespace voxops::bindings {

void bind_points_in_boxes(nb::module_& module) {
  def(module, "points_in_boxes",
      [](const Array& points, const Array& boxes, uint8_t origin, const Array& first) {
        points_in_boxes(view(points), view(boxes), BoxOrigin{origin}, view(first),
                        torch_context(points));
      });
  def(module, "points_in_boxes_stacked",
      [](const Array& points, const Array& offsets, const Array& boxes, const Array& box_offsets,
         uint8_t origin, const Array& first) {
        points_in_boxes_stacked({view(points), view(offsets)}, {view(boxes), view(box_offsets)},
                                BoxOrigin{origin}, view(first), torch_context(points));
      });
  def(module, "points_in_boxes_mask",
      [](const Array& points, const Array& boxes, uint8_t origin, const Array& mask) {
        points_in_boxes_mask(view(points), view(boxes), BoxOrigin{origin}, view(mask),
                             torch_context(points));
      });
}

}  // namespace voxops::bindings
