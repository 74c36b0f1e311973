#include "bindings/bind.h"

#include "voxops/knn.h"

namespace voxops::bindings {

void bind_knn(nb::module_& module) {
  def(module, "knn",
      [](const Array& points, const Array& queries, const Array& distances, const Array& indices) {
        knn(view(points), view(queries), view(distances), view(indices), torch_context(points));
      });
}

}  // namespace voxops::bindings
