#include "bindings/bind.h"

#include "voxops/unique_voxels.h"

namespace voxops::bindings {

void bind_unique_voxels(nb::module_& module) {
  def(module, "unique_voxels",
      [](const Array& coords, const Array& voxels, const Array& counts, const Array& inverse,
         const Array& total) {
        unique_voxels(view(coords), {view(voxels), view(counts), view(inverse), view(total)},
                      torch_context(coords));
      });
}

}  // namespace voxops::bindings
