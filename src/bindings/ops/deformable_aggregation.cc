#include "bindings/bind.h"

#include "voxops/deformable_aggregation.h"

namespace voxops::bindings {

void bind_deformable_aggregation(nb::module_& module) {
  def(module, "deformable_aggregation",
      [](const Array& features, const Array& shapes, const Array& starts, const Array& locations,
         const Array& weights, const Array& output) {
        deformable_aggregation(view(features), view(shapes), view(starts), view(locations),
                               view(weights), view(output), torch_context(features));
      });
  def(module, "deformable_aggregation_backward",
      [](const Array& grad_output, const Array& features, const Array& shapes, const Array& starts,
         const Array& locations, const Array& weights, const std::optional<Array>& grad_features,
         const std::optional<Array>& grad_locations, const std::optional<Array>& grad_weights) {
        deformable_aggregation_backward(view(grad_output), view(features), view(shapes),
                                        view(starts), view(locations), view(weights),
                                        view(grad_features), view(grad_locations),
                                        view(grad_weights), torch_context(features));
      });
}

}  // namespace voxops::bindings
