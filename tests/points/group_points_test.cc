#include "voxops/group_points.h"

#include <vector>

#include "fixture.h"

namespace voxops::test::group_points_test {
namespace {

VOXOPS_KERNEL_SUITE(GroupPoints);

constexpr int64_t kPoints = 40;

void check_grouping(DType dtype, int64_t channels, int64_t outputs, Layout layout,
                    const Context& context) {
  const auto features = Array::uniform(dtype, {2, channels, kPoints}, -1, 1);
  const auto grad = Array::uniform(dtype, {2, channels, outputs}, -1, 1, 1);
  const auto indices = Array::uniform(DType::kInt64, {2, outputs}, 0, kPoints);
  std::vector<double> gathered, sums(features.size());
  for (int64_t i = 0; i < grad.size(); ++i) {
    const auto point =
        static_cast<int64_t>(indices[i / outputs / channels * outputs + i % outputs]);
    const int64_t from = i / outputs * kPoints + point;
    gathered.push_back(features[from]);
    sums[from] += grad[i];
  }
  const Array output(dtype, grad.shape(), layout), grad_features(dtype, features.shape(), layout);
  group_points(features.as(layout), indices.as(layout), output, context);
  group_points_backward(grad.as(layout), indices.as(layout), grad_features, context);
  EXPECT_EQ(output.values(), gathered);
  expect_close(grad_features, sums);
}

void check_blending(DType dtype, int64_t channels, int64_t outputs, int64_t k, Layout layout,
                    const Context& context) {
  const auto features = Array::uniform(dtype, {2, channels, kPoints}, -1, 1);
  const auto grad = Array::uniform(dtype, {2, channels, outputs}, -1, 1, 1);
  const auto weights = Array::uniform(dtype, {2, outputs, k}, -1, 1, 2);
  const auto indices = Array::uniform(DType::kInt32, weights.shape(), 0, kPoints);
  std::vector<double> blended(grad.size()), sums(features.size()), dots(weights.size());
  for (int64_t i = 0; i < grad.size() * k; ++i) {
    const int64_t term = i / k / outputs / channels * outputs * k + i % (outputs * k);
    const int64_t from = i / k / outputs * kPoints + static_cast<int64_t>(indices[term]);
    blended[i / k] += weights[term] * features[from];
    sums[from] += weights[term] * grad[i / k];
    dots[term] += features[from] * grad[i / k];
  }
  const Array output(dtype, grad.shape(), layout), grad_features(dtype, features.shape(), layout),
      grad_weights(dtype, weights.shape());
  interpolate_points(features.as(layout), indices.as(layout), weights.as(layout), output, context);
  interpolate_points_backward(grad.as(layout), features.as(layout), indices.as(layout),
                              weights.as(layout), grad_features, grad_weights, context);
  expect_close(output, blended);
  expect_close(grad_features, sums);
  expect_close(grad_weights, dots);
}

TEST_P(GroupPoints, MatchesAPlainLoop) {
  for (const Layout layout : kLayouts) {
    check_grouping(dtype(), 3, 270, layout, context);
    check_grouping(dtype(), 72, 4, layout, context);
    check_blending(dtype(), 3, 270, 2, layout, context);
    check_blending(dtype(), 40, 9, 3, layout, context);
  }
}

// CUDA adds up each run of one index before it touches the gradient.
TEST_P(GroupPoints, AddsRunsOfOneIndex) {
  constexpr int64_t kChannels = 5, kOutputs = 140;
  const auto grad = Array::uniform(dtype(), {1, kChannels, kOutputs}, -1, 1);
  Array indices(DType::kInt64, {1, kOutputs});
  std::vector<double> sums(kChannels * 3);
  for (int64_t i = 0; i < kOutputs; ++i) {
    const bool wild = context.cuda && i % 17 == 3;
    indices.set(i, wild ? -1 : i / 11 % 3);
    for (int64_t c = 0; c < kChannels && !wild; ++c) {
      sums[3 * c + i / 11 % 3] += grad[c * kOutputs + i];
    }
  }
  const Array grad_features(dtype(), {1, kChannels, 3});
  group_points_backward(grad, indices, grad_features, context);
  expect_close(grad_features, sums);
}

TEST_P(GroupPoints, RefusesOrPassesOverAnIndexOutOfRange) {
  const auto features = Array::uniform(dtype(), {1, 2, 3}, 1, 2);
  const auto indices = Array::uniform(DType::kInt64, {1, 1}, 3, 4);
  const Array output(dtype(), {1, 2, 1});
  const auto call = [&] { group_points(features, indices, output, context); };
  if (context.cuda) {
    call();
    EXPECT_EQ(output.values(), (std::vector<double>{0, 0}));
  } else {
    expect_error<std::out_of_range>(call, "group_points: indices must lie in [0, 3), got 3");
    EXPECT_TRUE(output.untouched());
  }
}

}  // namespace
}  // namespace voxops::test::group_points_test
