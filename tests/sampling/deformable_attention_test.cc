#include "voxops/deformable_attention.h"

#include "tents.h"

namespace voxops::test::deformable_attention_test {
namespace {

using namespace tents;

VOXOPS_KERNEL_SUITE(DeformableAttention);

void check_attention(DType dtype, int64_t queries, int64_t points, int64_t channels, Layout layout,
                     const Context& context) {
  constexpr int64_t kHeads = 2;
  Trial t(dtype, {2, kRows, kHeads, channels},
          wild_locations(dtype, {2, queries, kHeads, 2, points, 2}, -0.3, 1.3),
          {2, queries, kHeads, 2, points}, {2, queries, kHeads, channels});
  for (int64_t i = 0; i < t.weights.size(); ++i) {
    const int64_t sum = i / (2 * points), batch = sum / kHeads / queries;
    t.add_scaled({i, i, sum * channels, (batch * kRows * kHeads + sum % kHeads) * channels,
                  kHeads * channels, channels},
                 kMaps[i / points % 2]);
  }
  const Array shapes = table_of({2, 2}, {3, 5, 4, 2}), starts = table_of({2}, {1, 13});
  const auto& [sums, by_row, by_location, by_weight] = t.results;
  deformable_attention(t.rows.as(layout), shapes, starts, t.locations, t.weights, {}, sums,
                       context);
  deformable_attention_backward(t.grad.as(layout), t.rows.as(layout), shapes, starts, t.locations,
                                t.weights, {}, by_row, by_location, by_weight, context);
  t.check();
}

TEST_P(DeformableAttention, IsASumOfTents) {
  for (const int64_t channels : {1, 7, 32, 115}) {
    check_attention(dtype(), 3, 3, channels, kLayouts[channels % 3], context);
  }
}

// The first has more queries than a tile, and the second more samples.
TEST_P(DeformableAttention, CrossesTilesOnSeveralThreads) {
  check_attention(dtype(), 70, 1, 8, Layout::kContiguous, on_threads(7));
  check_attention(dtype(), 2, 70, 40, Layout::kContiguous, on_threads(7));
}

TEST_P(DeformableAttention, AMapThatOverrunsIsRefusedOrReadsAsZero) {
  for (const auto& [start, height, width] :
       {std::array{9.0, 3.0, 5.0}, {-1, 2, 2}, {0, -2, -2}, {0, 0x1p32, 0x1p32}}) {
    const Trial t(dtype(), {1, kRows, 1, 4},
                  Array::uniform(real_type(dtype()), {1, 5, 1, 1, 2, 2}, 0, 1), {1, 5, 1, 1, 2},
                  {1, 5, 1, 4});
    const Array shapes = table_of({1, 2}, {height, width}), starts = table_of({1}, {start});
    const auto forward = [&] {
      deformable_attention(t.rows, shapes, starts, t.locations, t.weights, {}, t.results[0],
                           context);
    };
    if (!context.cuda) {
      EXPECT_THROW(forward(), std::invalid_argument);
      EXPECT_TRUE(t.results[0].untouched());
      continue;
    }
    forward();
    deformable_attention_backward(t.grad, t.rows, shapes, starts, t.locations, t.weights, {},
                                  t.results[1], t.results[2], t.results[3], context);
    t.check();
  }
}

}  // namespace
}  // namespace voxops::test::deformable_attention_test
