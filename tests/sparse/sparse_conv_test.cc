#include "voxops/sparse_conv.h"

#include <optional>
#include <vector>

#include "fixture.h"

namespace voxops::test::sparse_conv_test {
namespace {

VOXOPS_KERNEL_SUITE(SparseConv);

constexpr int64_t kInputs = 23, kTaps = 6;

// Some entries are far out of range, as in a damaged plan.
Array draw_sources(int64_t outputs) {
  auto sources = Array::uniform(DType::kInt32, {kTaps, outputs}, -10, kInputs + 3);
  sources.set(1, 2e9);
  sources.set(2, -2e9);
  return sources;
}

bool names_input(double entry) { return entry >= 0 && entry < kInputs; }

void check_convolution(DType dtype, int64_t outputs, int64_t depth, int64_t width, Layout layout,
                       const Context& context) {
  const auto features = Array::uniform(dtype, {kInputs, depth}, -1, 1, 1).as(layout);
  const auto weight = Array::uniform(dtype, {width, depth, 2, 3}, -1, 1, 2).as(layout);
  const auto bias = Array::uniform(dtype, {width}, -1, 1, 3).as(layout);
  const auto grad = Array::uniform(dtype, {outputs, width}, -1, 1, 4).as(layout);
  const Array sources = draw_sources(outputs);
  const std::vector rows = features.values(), factors = weight.values(), entries = sources.values();
  std::vector<double> sums(grad.size()), weight_sums(weight.size()), bias_sums(width);
  for (int64_t i = 0; i < grad.size(); ++i) {
    const int64_t site = i / width, channel = i % width;
    const double own = grad[i];
    sums[i] = bias[channel];
    bias_sums[channel] += own;
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const double input = entries[tap * outputs + site];
      for (int64_t c = 0; c < depth && names_input(input); ++c) {
        const double value = rows[static_cast<int64_t>(input) * depth + c];
        sums[i] += factors[(channel * depth + c) * kTaps + tap] * value;
        weight_sums[(channel * depth + c) * kTaps + tap] += own * value;
      }
    }
  }

  const Array output(dtype, grad.shape(), layout);
  sparse_conv(features, weight, ConstView(bias), sources, output, context);
  expect_close(output, sums);
  const Array grad_weight(dtype, weight.shape(), layout), grad_bias(dtype, {width}, layout);
  sparse_conv_weight_backward(grad, features, sources, View(grad_weight), View(grad_bias), context);
  expect_close(grad_weight, weight_sums);
  expect_close(grad_bias, bias_sums);
}

TEST_P(SparseConv, MatchesPlainLoops) {
  if (context.cuda) GTEST_SKIP() << "a GPU only gathers";
  check_convolution(dtype(), 2500, 1, 3, Layout::kContiguous, on_threads(3));  // two chunks
  check_convolution(dtype(), 30, 16, 16, Layout::kChannelsLast, context);
  check_convolution(dtype(), 20, 11, 7 * 16 - 3, Layout::kContiguous, context);  // every panel
  check_convolution(dtype(), 20, 5, 21, Layout::kBackwards, context);
  check_convolution(dtype(), 9, 0, 4, Layout::kContiguous, context);
}

TEST_P(SparseConv, GathersWindows) {
  constexpr int64_t kOutputs = 30;
  const Array sources = draw_sources(kOutputs);
  for (const auto& [channels, layout] :
       {std::pair(3, Layout::kContiguous), std::pair(8, Layout::kContiguous),
        std::pair(37, Layout::kBackwards)}) {
    const auto features = Array::uniform(dtype(), {kInputs, channels}, 1, 2).as(layout);
    const Array windows(dtype(), {kOutputs, kTaps, channels});
    gather_windows(features, sources, windows, context);
    for (int64_t i = 0; i < windows.size(); ++i) {
      const double input = sources[i / channels % kTaps * kOutputs + i / channels / kTaps];
      ASSERT_EQ(windows[i], names_input(input)
                                ? features[static_cast<int64_t>(input) * channels + i % channels]
                                : 0);
    }
  }
}

TEST_P(SparseConv, RefusesAWeightOfOtherTaps) {
  const Array features(dtype(), {kInputs, 1}), weight(dtype(), {1, 1, 5}), output(dtype(), {3, 1});
  expect_error<std::invalid_argument>(
      [&] { sparse_conv(features, weight, std::nullopt, draw_sources(3), output, context); },
      context.cuda ? "sparse_conv: context must be the CPU's; see gather_windows, got CUDA's"
                   : "sparse_conv: weight must have the 6 taps of sources, got (1, 1, 5)");
  EXPECT_TRUE(output.untouched());
}

}  // namespace
}  // namespace voxops::test::sparse_conv_test
