#include "voxops/sparse_max_pool.h"

#include <vector>

#include "fixture.h"
#include "winners.h"

namespace voxops::test::sparse_max_pool_test {
namespace {

VOXOPS_KERNEL_SUITE(SparseMaxPool);

constexpr int64_t kInputs = 70, kOutputs = 45, kTaps = 4;

// Each tap has another step between inputs. Those past the last are out of range, as in a damaged
// plan.
int64_t source_of(int64_t tap, int64_t output) {
  return (output + tap) % 3 == 0 || output == 7 ? -1 : (tap + 1) * output + tap;
}

TEST_P(SparseMaxPool, MatchesPlainLoops) {
  Array sources(DType::kInt32, {kTaps, kOutputs});
  auto targets = Array::uniform(DType::kInt32, {kTaps, kInputs}, kOutputs, 2 * kOutputs);
  std::vector<std::vector<int64_t>> windows(kOutputs);
  for (int64_t i = 0; i < sources.size(); ++i) {
    const int64_t tap = i / kOutputs, output = i % kOutputs, input = source_of(tap, output);
    sources.set(i, static_cast<double>(input));
    if (input < 0 || input >= kInputs) continue;
    windows[output].push_back(input);
    targets.set(tap * kInputs + input, static_cast<double>(output));
  }
  for (const auto& [channels, layout] :
       {std::pair(1, Layout::kContiguous), std::pair(16, Layout::kContiguous),
        std::pair(37, Layout::kBackwards)}) {
    const auto features = tied_values(dtype(), {kInputs, channels}, true).as(layout);
    const auto grad = tied_values(dtype(), {kOutputs, channels}, false, 2).as(layout);
    const auto expected = Reduced::extremes(features, windows, grad);
    const Array output(dtype(), grad.shape(), layout), winners(DType::kInt64, grad.shape());
    sparse_max_pool(features, sources, output, std::nullopt, context);
    expected.expect_picked(output);
    sparse_max_pool(features, sources, output, View(winners), context);
    expected.expect_picked(output);
    EXPECT_EQ(winners.values(), expected.winners);
    const Array grad_features(dtype(), features.shape(), layout);
    sparse_max_pool_backward(grad, winners, targets, grad_features, context);
    expect_close(grad_features, expected.gradients);
  }
}

}  // namespace
}  // namespace voxops::test::sparse_max_pool_test
