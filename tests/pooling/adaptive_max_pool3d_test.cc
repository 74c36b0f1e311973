#include "voxops/adaptive_max_pool3d.h"

#include <cmath>
#include <vector>

#include "fixture.h"

namespace voxops::test::adaptive_max_pool3d_test {
namespace {

VOXOPS_KERNEL_SUITE(AdaptiveMaxPool3d);

int64_t voxels_of(const Dims& shape) { return shape[2] * shape[3] * shape[4]; }

// The index that wins output `o`, by a walk through its window.
int64_t winner(const Array& input, const Dims& pooled, int64_t o) {
  const Dims& shape = input.shape();
  std::array<int64_t, 5> begin{};
  std::array<int64_t, 5> end{};
  for (int axis = 4; axis >= 2; o /= pooled[axis--]) {
    begin[axis] = o % pooled[axis] * shape[axis] / pooled[axis];
    end[axis] = ((o % pooled[axis] + 1) * shape[axis] + pooled[axis] - 1) / pooled[axis];
  }
  const int64_t plane = o * voxels_of(shape);
  int64_t best = -1;
  for (int64_t z = begin[2]; z < end[2]; ++z) {
    for (int64_t y = begin[3]; y < end[3]; ++y) {
      for (int64_t x = begin[4]; x < end[4]; ++x) {
        const int64_t index = (z * shape[3] + y) * shape[4] + x;
        const double value = input[plane + index];
        if (best < 0 || value > input[plane + best] || std::isnan(value)) best = index;
      }
    }
  }
  return best;
}

void check_pooling(DType dtype, const Dims& shape, const Dims& pooled, const Context& context) {
  auto input = Array::uniform(dtype, shape, -9, 9);
  for (int64_t i = 0; i < input.size(); ++i) {  // many ties, and a few NaN
    input.set(i, i % 211 == 210 ? NAN : std::round(input[i]));
  }
  const auto grad = Array::uniform(dtype, pooled, -1, 1, 1);
  Array maxima(dtype, pooled);
  Array winners(DType::kInt64, pooled);
  std::vector<double> sums(input.size());
  for (int64_t o = 0; o < grad.size(); ++o) {
    const int64_t index = winner(input, pooled, o);
    const int64_t place = o / voxels_of(pooled) * voxels_of(shape) + index;
    winners.set(o, static_cast<double>(index));
    maxima.set(o, input[place]);
    sums[place] += grad[o];
  }
  for (const Layout layout : kLayouts) {
    const Array output(dtype, pooled);
    const Array indices(DType::kInt64, pooled);
    const Array grad_input(dtype, shape, layout);
    adaptive_max_pool3d(input.as(layout), output, indices, context);
    adaptive_max_pool3d_backward(grad.as(layout), indices.as(layout), grad_input, context);
    expect_same(output, maxima);
    expect_same(indices, winners);
    expect_close(grad_input, sums);
  }
}

TEST_P(AdaptiveMaxPool3d, MatchesAWalkThroughEachWindow) {
  for (const int64_t channels : kChannelCounts) {
    check_pooling(dtype(), {2, channels, 3, 4, 5}, {2, channels, 2, 5, 3}, context);
  }
  for (const int64_t width : {1, 15, 16, 17, 70, 150}) {
    check_pooling(dtype(), {1, 2, 3, 5, width}, {1, 2, 2, 2, 7}, context);
    check_pooling(dtype(), {1, 2, 3, 5, width}, {1, 2, 2, 1, 1}, context);
  }
}

TEST_P(AdaptiveMaxPool3d, MatchesOnSeveralThreads) {
  check_pooling(dtype(), {1, 5, 20, 30, 40}, {1, 5, 9, 14, 19}, on_threads(7));
}

TEST_P(AdaptiveMaxPool3d, CudaPassesOverAnIndexOutOfRange) {
  if (!context.cuda) GTEST_SKIP() << "the CPU raises instead";
  const auto grad = Array::uniform(dtype(), {1, 1, 1, 1, 4}, 1, 2);
  const Array grad_input(dtype(), {1, 1, 1, 1, 2});
  Array indices(DType::kInt64, grad.shape());
  const std::array<double, 4> wild{2, -1, 1, 1e12};
  for (int64_t i = 0; i < 4; ++i) indices.set(i, wild[i]);
  adaptive_max_pool3d_backward(grad, indices, grad_input, context);
  EXPECT_EQ(grad_input.values(), (std::vector{0.0, grad[2]}));
}

TEST(AdaptiveMaxPool3dErrors, AnIndexOutOfRangeLeavesTheGradientUntouched) {
  const auto grad = Array::uniform(DType::kFloat32, {1, 2, 1, 1, 1}, 0, 1);
  const Array grad_input(DType::kFloat32, {1, 2, 2, 2, 2});
  for (const int64_t index : {int64_t{8}, int64_t{-1}, int64_t{1'000'000'000'000}}) {
    auto indices = Array::uniform(DType::kInt64, grad.shape(), 0, 8);
    indices.set(1, static_cast<double>(index));
    expect_error<std::out_of_range>(
        [&] { adaptive_max_pool3d_backward(grad, indices, grad_input); },
        "adaptive_max_pool3d_backward: indices must lie in [0, 8), got " + std::to_string(index));
  }
  EXPECT_TRUE(grad_input.untouched());
}

}  // namespace
}  // namespace voxops::test::adaptive_max_pool3d_test
