#include "voxops/scatter_reduce.h"

#include <optional>
#include <vector>

#include "fixture.h"
#include "winners.h"

namespace voxops::test::scatter_reduce_test {
namespace {

VOXOPS_KERNEL_SUITE(ScatterReduce);

constexpr int64_t kRows = 400, kCells = 11;

// Some rows name no cell, the last cell has none, and the first has more than a piece of a long
// sum.
Array draw_index(DType dtype) {
  auto index = Array::uniform(dtype, {kRows}, -1, kCells - 1);
  for (int64_t row = 0; row < kRows; row += 3) index.set(row, 0);
  return index;
}

void check_reduction(DType dtype, Reduction reduction, int64_t channels, Layout layout,
                     const Context& context) {
  const bool picks = reduction == Reduction::kMax || reduction == Reduction::kMin;
  const auto index = draw_index(channels % 2 == 0 ? DType::kInt32 : DType::kInt64).as(layout);
  const auto features = tied_values(dtype, {kRows, channels}, picks).as(layout);
  const auto grad = tied_values(dtype, {kCells, channels}, false, 2).as(layout);
  std::vector<std::vector<int64_t>> cells(kCells);
  for (int64_t row = 0; row < kRows; ++row) {
    if (index[row] >= 0) cells[static_cast<size_t>(index[row])].push_back(row);
  }
  const auto expected =
      picks ? Reduced::extremes(features, cells, grad, reduction == Reduction::kMax ? 1 : -1)
            : Reduced::sums(features, cells, grad, reduction == Reduction::kMean);

  const Array output(dtype, grad.shape(), layout), winners(DType::kInt64, grad.shape());
  scatter_reduce(features, index, reduction, output, std::nullopt, context);
  std::optional<ConstView> kept;
  if (picks) {
    expected.expect_picked(output);
    scatter_reduce(features, index, reduction, output, View(winners), context);
    expected.expect_picked(output);
    EXPECT_EQ(winners.values(), expected.winners);
    kept = winners;
  } else {
    expect_close(output, expected.values);
  }
  const Array grad_features(dtype, features.shape(), layout);
  scatter_reduce_backward(grad, index, reduction, kept, grad_features, context);
  expect_close(grad_features, expected.gradients);
}

TEST_P(ScatterReduce, MatchesPlainLoops) {
  for (const Reduction reduction :
       {Reduction::kSum, Reduction::kMean, Reduction::kMax, Reduction::kMin}) {
    check_reduction(dtype(), reduction, 1, Layout::kContiguous, context);
    check_reduction(dtype(), reduction, 8, Layout::kContiguous, on_threads(3));
    check_reduction(dtype(), reduction, 37, Layout::kBackwards, context);
  }
}

TEST_P(ScatterReduce, NoRowsGiveZerosThatNobodyWon) {
  const Array output(dtype(), {2, 1}), winners(DType::kInt64, {2, 1});
  scatter_reduce(Array(dtype(), {0, 1}), Array(DType::kInt64, {0}), Reduction::kMax, output,
                 View(winners), context);
  EXPECT_EQ(output.values(), std::vector(2, 0.0));
  EXPECT_EQ(winners.values(), std::vector(2, -1.0));
}

TEST_P(ScatterReduce, AnIndexOutOfRangeIsRefusedOrSkipped) {
  const auto features = Array::uniform(dtype(), {3, 1}, 1, 2),
             index = Array::uniform(DType::kInt64, {3}, 2, 3);
  const Array output(dtype(), {2, 1});
  const auto call = [&] {
    scatter_reduce(features, index, Reduction::kMean, output, std::nullopt, context);
  };
  if (context.cuda) {
    call();
    EXPECT_EQ(output.values(), std::vector(2, 0.0));
    return;
  }
  expect_error<std::out_of_range>(call, "scatter_reduce: index must lie in [-1, 2), got 2");
  EXPECT_TRUE(output.untouched());
}

}  // namespace
}  // namespace voxops::test::scatter_reduce_test
