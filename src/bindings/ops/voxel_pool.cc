#include "bindings/bind.h"

#include "voxops/voxel_pool.h"

namespace voxops::bindings {

void bind_voxel_pool(nb::module_& module) {
  def(module, "voxel_pool",
      [](const Array& coords, const Array& features, int64_t x, int64_t y, int64_t z, bool keep_z,
         const Array& output) {
        voxel_pool(view(coords), view(features), {x, y, z, keep_z}, view(output),
                   torch_context(coords));
      });
  def(module, "voxel_pool_backward",
      [](const Array& grad_output, const Array& coords, int64_t x, int64_t y, int64_t z,
         bool keep_z, const Array& grad_features) {
        voxel_pool_backward(view(grad_output), view(coords), {x, y, z, keep_z}, view(grad_features),
                            torch_context(grad_output));
      });
}

}  // namespace voxops::bindings
