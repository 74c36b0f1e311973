#include "bindings/bind.h"

#include "voxops/deformable_attention.h"

namespace voxops::bindings {

void bind_deformable_attention(nb::module_& module) {
  def(module, "deformable_attention",
      [](const Array& value, const Array& shapes, const Array& starts, const Array& locations,
         const Array& weights, uint8_t mode, const Array& output) {
        deformable_attention(view(value), view(shapes), view(starts), view(locations),
                             view(weights), AttentionMode{mode}, view(output),
                             torch_context(value));
      });
  def(module, "deformable_attention_backward",
      [](const Array& grad_output, const Array& value, const Array& shapes, const Array& starts,
         const Array& locations, const Array& weights, uint8_t mode,
         const std::optional<Array>& grad_value, const std::optional<Array>& grad_locations,
         const std::optional<Array>& grad_weights) {
        deformable_attention_backward(view(grad_output), view(value), view(shapes), view(starts),
                                      view(locations), view(weights), AttentionMode{mode},
                                      view(grad_value), view(grad_locations), view(grad_weights),
                                      torch_context(value));
      });
}

}  // namespace voxops::bindings
