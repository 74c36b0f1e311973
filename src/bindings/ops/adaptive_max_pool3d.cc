#include "bindings/bind.h"

#include "voxops/adaptive_max_pool3d.h"

namespace voxops::bindings {

void bind_adaptive_max_pool3d(nb::module_& module) {
  def(module, "adaptive_max_pool3d",
      [](const Array& input, const Array& output, const Array& indices) {
        adaptive_max_pool3d(view(input), view(output), view(indices), torch_context(input));
      });
  def(module, "adaptive_max_pool3d_backward",
      [](const Array& grad_output, const Array& indices, const Array& grad_input) {
        adaptive_max_pool3d_backward(view(grad_output), view(indices), view(grad_input),
                                     torch_context(grad_output));
      });
}

}  // namespace voxops::bindings
