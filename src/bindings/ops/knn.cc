#include "bindings/bind.h"

#include "voxops/knn.h"

namespace voxops::bindings {

void bind_knn(nb::module_& module) {
  def(module, "knn",
      [](const Array& points, const Array& queries, const Array& distances, const Array& indices) {
        knn(view(points), view(queries), view(distances), view(indices), torch_context(points));
      });
  def(module, "knn_stacked",
      [](const Array& points, const Array& offsets, const Array& queries,
         const Array& query_offsets, const Array& distances, const Array& indices) {
        knn_stacked({view(points), view(offsets)}, {view(queries), view(query_offsets)},
                    view(distances), view(indices), torch_context(points));
      });
}

}  // namespace voxops::bindings
