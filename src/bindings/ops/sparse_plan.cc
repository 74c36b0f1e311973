#include "bindings/bind.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include "voxops/sparse_plan.h"

namespace voxops::bindings {
namespace {

using Sizes = std::vector<int64_t>;
using Window = std::array<Sizes, 4>;

SparseWindow window_of(const Window& window) {
  return {Dims(window[0]), Dims(window[1]), Dims(window[2]), Dims(window[3])};
}

}  // namespace

void bind_sparse_plan(nb::module_& module) {
  def(module, "find_output_sites",
      [](const Array& inputs, const Sizes& shape, const Window& window, const Sizes& output_shape,
         const Array& coords, const Array& total) {
        find_output_sites({view(inputs), Dims(shape)}, window_of(window), Dims(output_shape),
                          view(coords), view(total), torch_context(inputs));
      });
  def(module, "link_sites",
      [](const Array& inputs, const Sizes& shape, const Array& outputs, const Sizes& output_shape,
         const Window& window, const Array& sources, const std::optional<Array>& targets) {
        link_sites({view(inputs), Dims(shape)}, {view(outputs), Dims(output_shape)},
                   window_of(window), view(sources), view(targets), torch_context(inputs));
      });
}

}  // namespace voxops::bindings
