#include "bindings/bind.h"

#include <nanobind/stl/array.h>

#include "voxops/voxelize.h"

namespace voxops::bindings {
namespace {

using Size = std::array<double, 3>;
using Bounds = std::array<double, 6>;

VoxelSpace space_of(const Size& size, const Bounds& range) {
  return {size, {range[0], range[1], range[2]}, {range[3], range[4], range[5]}};
}

}  // namespace

void bind_voxelize(nb::module_& module) {
  def(module, "voxel_coords",
      [](const Array& points, const Size& size, const Bounds& range, const Array& coords) {
        voxel_coords(view(points), space_of(size, range), view(coords), torch_context(points));
      });
  def(module, "assign_voxels",
      [](const Array& points, const Size& size, const Bounds& range, int64_t max_points,
         const Array& coords, const Array& counts, const Array& slots, const Array& total) {
        assign_voxels(view(points), space_of(size, range), max_points,
                      {view(coords), view(counts), view(slots), view(total)},
                      torch_context(points));
      });
  def(module, "fill_voxels", [](const Array& points, const Array& slots, const Array& voxels) {
    fill_voxels(view(points), view(slots), view(voxels), torch_context(points));
  });
}

}  // namespace voxops::bindings
