#include "bindings/bind.h"

#include "voxops/sparse_max_pool.h"

namespace voxops::bindings {

void bind_sparse_max_pool(nb::module_& module) {
  def(module, "sparse_max_pool",
      [](const Array& features, const Array& sources, const Array& output,
         const std::optional<Array>& winners) {
        sparse_max_pool(view(features), view(sources), view(output), view(winners),
                        torch_context(features));
      });
  def(module, "sparse_max_pool_backward",
      [](const Array& grad_output, const Array& winners, const Array& targets,
         const Array& grad_features) {
        sparse_max_pool_backward(view(grad_output), view(winners), view(targets),
                                 view(grad_features), torch_context(grad_output));
      });
}

}  // namespace voxops::bindings
