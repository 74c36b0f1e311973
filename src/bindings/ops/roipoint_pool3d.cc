#include "bindings/bind.h"

#include "voxops/roipoint_pool3d.h"

namespace voxops::bindings {

void bind_roipoint_pool3d(nb::module_& module) {
  def(module, "roipoint_pool3d",
      [](const Array& points, const Array& features, const Array& boxes, uint8_t origin,
         const Array& pooled, const Array& counts, const Array& indices) {
        roipoint_pool3d(view(points), view(features), view(boxes), BoxOrigin{origin}, view(pooled),
                        view(counts), view(indices), torch_context(points));
      });
  def(module, "roipoint_pool3d_backward",
      [](const Array& grad_pooled, const Array& indices, const std::optional<Array>& grad_points,
         const std::optional<Array>& grad_features) {
        roipoint_pool3d_backward(view(grad_pooled), view(indices), view(grad_points),
                                 view(grad_features), torch_context(grad_pooled));
      });
}

}  // namespace voxops::bindings
