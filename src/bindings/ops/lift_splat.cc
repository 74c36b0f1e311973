#include "bindings/bind.h"

#include "voxops/lift_splat.h"

namespace voxops::bindings {

void bind_lift_splat(nb::module_& module) {
  def(module, "splat_plan",
      [](const Array& coords, int64_t x, int64_t y, int64_t z, bool keep_z, const Array& cell_ends,
         const Array& cell_entries, const Array& pixel_ends, const Array& pixel_entries) {
        splat_plan(view(coords), {x, y, z, keep_z}, {view(cell_ends), view(cell_entries)},
                   {view(pixel_ends), view(pixel_entries)}, torch_context(coords));
      });
  def(module, "list_points",
      [](const Array& owners, const Array& partners, const Array& ends, const Array& entries) {
        list_points(view(owners), view(partners), {view(ends), view(entries)},
                    torch_context(owners));
      });
  def(module, "lift_splat",
      [](const Array& depth, const Array& features, const Array& ends, const Array& entries,
         const Array& output) {
        lift_splat(view(depth), view(features), {view(ends), view(entries)}, view(output),
                   torch_context(depth));
      });
  def(module, "lift_splat_backward",
      [](const Array& grad_output, const Array& depth, const Array& features, const Array& ends,
         const Array& entries, const std::optional<Array>& grad_depth,
         const std::optional<Array>& grad_features) {
        lift_splat_backward(view(grad_output), view(depth), view(features),
                            {view(ends), view(entries)}, view(grad_depth), view(grad_features),
                            torch_context(depth));
      });
}

}  // namespace voxops::bindings
