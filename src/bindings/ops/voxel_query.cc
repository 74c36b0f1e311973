#include "bindings/bind.h"

#include <nanobind/stl/array.h>

#include "voxops/voxel_query.h"

namespace voxops::bindings {

void bind_voxel_query(nb::module_& module) {
  def(module, "voxel_query",
      [](const Array& points, const Array& centers, const Array& cells, const Array& table,
         double radius, const std::array<int64_t, 3>& reach, const Array& indices,
         const Array& counts) {
        voxel_query(view(points), view(centers), view(cells), view(table), {radius, reach},
                    view(indices), view(counts), torch_context(points));
      });
}

}  // namespace voxops::bindings
