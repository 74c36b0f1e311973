#include "bindings/bind.h"

#include "voxops/grid_sample3d.h"

namespace voxops::bindings {

void bind_grid_sample3d(nb::module_& module) {
  def(module, "grid_sample3d",
      [](const Array& input, const Array& grid, uint8_t mode, uint8_t padding, bool align_corners,
         const Array& output) {
        grid_sample3d(view(input), view(grid),
                      {Interpolation{mode}, Padding{padding}, align_corners}, view(output),
                      torch_context(input));
      });
  def(module, "grid_sample3d_backward",
      [](const Array& grad_output, const Array& input, const Array& grid, uint8_t mode,
         uint8_t padding, bool align_corners, const std::optional<Array>& grad_input,
         const std::optional<Array>& grad_grid) {
        grid_sample3d_backward(view(grad_output), view(input), view(grid),
                               {Interpolation{mode}, Padding{padding}, align_corners},
                               view(grad_input), view(grad_grid), torch_context(grad_output));
      });
}

}  // namespace voxops::bindings
