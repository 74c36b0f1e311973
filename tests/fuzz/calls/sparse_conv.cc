#include "voxops/sparse_conv.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

struct Convolution {
  explicit Convolution(Trial& t)
      : inputs(t.size(3000)),
        outputs(t.size(6000)),
        weight{t.size(90), t.size(40), t.size(3), t.size(9)},
        dtype(t.float_type()),
        features(t.input(dtype, {inputs, weight[1]})),
        sources(draw_rulebook(t, times(weight[2], weight[3]), outputs, inputs)) {}

  int64_t inputs;
  int64_t outputs;
  Dims weight;
  DType dtype;
  ConstView features;
  ConstView sources;
};

void call_sparse_conv(Trial& t) {
  const Convolution v(t);
  const auto weight = t.input(v.dtype, v.weight);
  std::optional<ConstView> bias;
  if (t.draw().one_in(2)) bias = t.input(v.dtype, {v.weight[0]});
  const auto output = t.output(v.dtype, {v.outputs, v.weight[0]}, kAnyStrides);
  t.call([&](const Context& c) { sparse_conv(v.features, weight, bias, v.sources, output, c); });
}

void call_sparse_conv_weight_backward(Trial& t) {
  const Convolution v(t);
  const auto grad = t.input(v.dtype, {v.outputs, v.weight[0]});
  const auto grad_weight = t.optional_output(v.dtype, v.weight, kAnyStrides);
  const auto grad_bias = t.optional_output(v.dtype, {v.weight[0]}, kAnyStrides);
  t.call([&](const Context& c) {
    sparse_conv_weight_backward(grad, v.features, v.sources, grad_weight, grad_bias, c);
  });
}

void call_gather_windows(Trial& t) {
  const Convolution v(t);
  const auto windows = t.output(v.dtype, {v.outputs, v.sources.shape[0], v.weight[1]});
  t.call([&](const Context& c) { gather_windows(v.features, v.sources, windows, c); });
}

const EntryPoint kGatherWindows("gather_windows", call_gather_windows);
const EntryPoint kSparseConv("sparse_conv", call_sparse_conv);
const EntryPoint kSparseConvWeightBackward("sparse_conv_weight_backward",
                                           call_sparse_conv_weight_backward);

}  // namespace
}  // namespace voxops::fuzz
