#include "bindings/bind.h"

#include "voxops/deform_conv2d.h"

namespace voxops::bindings {

void bind_deform_conv2d(nb::module_& module) {
  def(module, "deformable_columns",
      [](const Array& input, const Array& positions, const Array& mask, const Array& columns) {
        deformable_columns(view(input), view(positions), view(mask), view(columns),
                           torch_context(input));
      });
  def(module, "deformable_columns_backward",
      [](const Array& grad_columns, const Array& input, const Array& positions, const Array& mask,
         const std::optional<Array>& grad_input, const std::optional<Array>& grad_positions,
         const std::optional<Array>& grad_mask) {
        deformable_columns_backward(view(grad_columns), view(input), view(positions), view(mask),
                                    view(grad_input), view(grad_positions), view(grad_mask),
                                    torch_context(input));
      });
}

}  // namespace voxops::bindings
