#include "bindings/bind.h"

#include "voxops/scatter_reduce.h"

namespace voxops::bindings {

void bind_scatter_reduce(nb::module_& module) {
  def(module, "scatter_reduce",
      [](const Array& features, const Array& index, uint8_t reduction, const Array& output,
         const std::optional<Array>& winners) {
        scatter_reduce(view(features), view(index), Reduction{reduction}, view(output),
                       view(winners), torch_context(features));
      });
  def(module, "scatter_reduce_backward",
      [](const Array& grad_output, const Array& index, uint8_t reduction,
         const std::optional<Array>& winners, const Array& grad_features) {
        scatter_reduce_backward(view(grad_output), view(index), Reduction{reduction}, view(winners),
                                view(grad_features), torch_context(grad_output));
      });
}

}  // namespace voxops::bindings
