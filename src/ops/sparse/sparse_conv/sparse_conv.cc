#include "voxops/sparse_conv.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "ops/front_end.h"
#include "ops/sparse/sparse_conv/kernels.h"

namespace voxops {

namespace op = ops::sparse::sparse_conv;

namespace {

void check_features(const Check& check, const ConstView& features) {
  check.floating("features", features);
  check.shape("features", features, "(N, Cin)", {kAny, kAny});
}

void check_on_cpu(const Check& check, const Context& context) {
  if (context.cuda) check.bad_value("context", "be the CPU's; see gather_windows", "CUDA's");
}

void check_weight(const Check& check, std::string_view name, const ConstView& weight,
                  const ConstView& features, int64_t outputs, int64_t taps) {
  check.dtype(name, weight, features.dtype);
  const std::array<int64_t, 6> sizes{outputs, features.shape[1], kAny, kAny, kAny, kAny};
  check.shape(name, weight, "(Cout, Cin, one to four sizes) with the others' channels",
              Dims(std::span(sizes).first(std::clamp(weight.shape.rank(), 3, 6))));
  if (per_batch(Dims(std::span(weight.shape).subspan(1))) != taps) {
    check.bad_value(name, "have the " + std::to_string(taps) + " taps of sources",
                    to_string(weight.shape));
  }
}

}  // namespace

void sparse_conv(const ConstView& features, const ConstView& weight,
                 const std::optional<ConstView>& bias, const ConstView& sources, const View& output,
                 const Context& context) {
  const Check check("sparse_conv");
  check_on_cpu(check, context);
  check_features(check, features);
  check.output("output", output, features.dtype, {kAny, kAny});
  const ops::Rulebook rules(check, "sources", sources, output.shape[0], features.shape[0]);
  check_weight(check, "weight", weight, features, output.shape[1], rules.taps());
  if (bias) {
    check.dtype("bias", *bias, features.dtype);
    check.shape("bias", *bias, {output.shape[1]});
  }
  if (!ops::needs_kernel({output}, {}, context)) return;
  op::convolve_on_cpu(unbatched(features), {weight, 1},
                      bias ? std::optional(unbatched(*bias)) : std::nullopt, rules,
                      unbatched(output), context);
}

void sparse_conv_weight_backward(const ConstView& grad_output, const ConstView& features,
                                 const ConstView& sources, const std::optional<View>& grad_weight,
                                 const std::optional<View>& grad_bias, const Context& context) {
  const Check check("sparse_conv_backward");
  check_on_cpu(check, context);
  check_features(check, features);
  check.dtype("grad_output", grad_output, features.dtype);
  check.shape("grad_output", grad_output, "(M, Cout)", {kAny, kAny});
  const ops::Rulebook rules(check, "sources", sources, grad_output.shape[0], features.shape[0]);
  if (grad_weight) {
    check_weight(check, "grad_weight", *grad_weight, features, grad_output.shape[1], rules.taps());
    check.output("grad_weight", *grad_weight, features.dtype, grad_weight->shape);
  }
  if (grad_bias) check.output("grad_bias", *grad_bias, features.dtype, {grad_output.shape[1]});
  const ConstTable grads = unbatched(grad_output);
  if (grad_weight && ops::needs_kernel({grad_weight}, {grad_output, features}, context)) {
    op::weight_gradient_on_cpu(grads, unbatched(features), rules, {*grad_weight, 1}, context);
  }
  if (grad_bias && ops::needs_kernel({grad_bias}, {grad_output}, context)) {
    op::bias_gradient_on_cpu(grads, unbatched(*grad_bias), context);
  }
}

void gather_windows(const ConstView& features, const ConstView& sources, const View& windows,
                    const Context& context) {
  const Check check("sparse_conv");
  check_features(check, features);
  const ops::Rulebook rules(check, "sources", sources, kAny, features.shape[0]);
  check.contiguous_output("windows", windows, features.dtype,
                          {rules.sites(), rules.taps(), features.shape[1]});
  if (!ops::needs_kernel({windows}, {features}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context,
                        op::gather_on_cuda(unbatched(features), rules, windows.data, context));
  op::gather_on_cpu(unbatched(features), rules, windows.data, context);
}

}  // namespace voxops
