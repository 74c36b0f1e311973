#include "bindings/bind.h"

#include "voxops/roiaware_pool3d.h"

namespace voxops::bindings {

void bind_roiaware_pool3d(nb::module_& module) {
  def(module, "roiaware_pool3d",
      [](const Array& points, const Array& features, const Array& boxes, uint8_t reduction,
         int64_t max_points, uint8_t origin, const Array& output) {
        roiaware_pool3d(view(points), view(features), view(boxes),
                        {Reduction{reduction}, max_points, BoxOrigin{origin}}, view(output),
                        torch_context(points));
      });
  def(module, "roiaware_pool3d_backward",
      [](const Array& grad_output, const Array& points, const Array& features, const Array& boxes,
         uint8_t reduction, int64_t max_points, uint8_t origin, const Array& grad_features) {
        roiaware_pool3d_backward(view(grad_output), view(points), view(features), view(boxes),
                                 {Reduction{reduction}, max_points, BoxOrigin{origin}},
                                 view(grad_features), torch_context(points));
      });
}

}  // namespace voxops::bindings
