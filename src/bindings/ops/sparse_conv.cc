#include "bindings/bind.h"

#include "voxops/sparse_conv.h"

namespace voxops::bindings {

void bind_sparse_conv(nb::module_& module) {
  def(module, "sparse_conv",
      [](const Array& features, const Array& weight, const std::optional<Array>& bias,
         const Array& sources, const Array& output) {
        sparse_conv(view(features), view(weight), view(bias), view(sources), view(output),
                    torch_context(features));
      });
  def(module, "sparse_conv_weight_backward",
      [](const Array& grad_output, const Array& features, const Array& sources,
         const std::optional<Array>& grad_weight, const std::optional<Array>& grad_bias) {
        sparse_conv_weight_backward(view(grad_output), view(features), view(sources),
                                    view(grad_weight), view(grad_bias), torch_context(features));
      });
  def(module, "gather_windows",
      [](const Array& features, const Array& sources, const Array& windows) {
        gather_windows(view(features), view(sources), view(windows), torch_context(features));
      });
}

}  // namespace voxops::bindings
