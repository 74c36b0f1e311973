#include "bindings/bind.h"

#include "voxops/ball_query.h"

namespace voxops::bindings {

void bind_ball_query(nb::module_& module) {
  def(module, "ball_query",
      [](const Array& points, const Array& centers, double min_radius, double radius,
         const Array& indices, const Array& counts) {
        ball_query(view(points), view(centers), min_radius, radius, view(indices), view(counts),
                   torch_context(points));
      });
  def(module, "ball_query_stacked",
      [](const Array& points, const Array& offsets, const Array& centers,
         const Array& center_offsets, double min_radius, double radius, const Array& indices,
         const Array& counts) {
        ball_query_stacked({view(points), view(offsets)}, {view(centers), view(center_offsets)},
                           min_radius, radius, view(indices), view(counts), torch_context(points));
      });
}

}  // namespace voxops::bindings
