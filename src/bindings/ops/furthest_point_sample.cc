#include "bindings/bind.h"

#include "voxops/furthest_point_sample.h"

namespace voxops::bindings {

void bind_furthest_point_sample(nb::module_& module) {
  def(module, "furthest_point_sample", [](const Array& points, const Array& samples) {
    furthest_point_sample(view(points), view(samples), torch_context(points));
  });
  def(module, "furthest_point_sample_stacked",
      [](const Array& points, const Array& offsets, const Array& samples) {
        furthest_point_sample_stacked({view(points), view(offsets)}, view(samples),
                                      torch_context(points));
      });
  def(module, "furthest_point_sample_by_distances",
      [](const Array& distances, const Array& samples) {
        furthest_point_sample_by_distances(view(distances), view(samples),
                                           torch_context(distances));
      });
}

}  // namespace voxops::bindings
