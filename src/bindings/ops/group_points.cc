#include "bindings/bind.h"

#include "voxops/group_points.h"

namespace voxops::bindings {

void bind_group_points(nb::module_& module) {
  def(module, "group_points", [](const Array& features, const Array& indices, const Array& output) {
    group_points(view(features), view(indices), view(output), torch_context(features));
  });
  def(module, "group_points_backward",
      [](const Array& grad_output, const Array& indices, const Array& grad_features) {
        group_points_backward(view(grad_output), view(indices), view(grad_features),
                              torch_context(indices));
      });
  def(module, "interpolate_points",
      [](const Array& features, const Array& indices, const Array& weights, const Array& output) {
        interpolate_points(view(features), view(indices), view(weights), view(output),
                           torch_context(features));
      });
  def(module, "interpolate_points_backward",
      [](const Array& grad_output, const Array& features, const Array& indices,
         const Array& weights, const std::optional<Array>& grad_features,
         const std::optional<Array>& grad_weights) {
        interpolate_points_backward(view(grad_output), view(features), view(indices), view(weights),
                                    view(grad_features), view(grad_weights),
                                    torch_context(features));
      });
}

}  // namespace voxops::bindings
