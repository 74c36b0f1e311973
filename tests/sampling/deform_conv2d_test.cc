#include "voxops/deform_conv2d.h"

#include "tents.h"

namespace voxops::test::deform_conv2d_test {
namespace {

using namespace tents;

VOXOPS_KERNEL_SUITE(DeformableColumns);

TEST_P(DeformableColumns, AreTentsAndTheirGradientIsAdded) {
  if (is_half(dtype())) GTEST_SKIP() << "they take no half types";
  constexpr int64_t kTaps = 20, kGroups = 2, kWidth = 12;
  Trial t(dtype(), {2, 3, 5, kGroups, kWidth},
          wild_locations(dtype(), {2, kTaps, kGroups, 2}, -1.5, 5), {2, kTaps, kGroups},
          {2, kTaps, kGroups, kWidth});
  for (int64_t i = 0; i < t.weights.size(); ++i) {
    const int64_t first = (i / kGroups / kTaps * 15 * kGroups + i % kGroups) * kWidth;
    t.add({i, i, i * kWidth, first, kGroups * kWidth, kWidth}, {0, 3, 5}, {1, 1}, 0);
  }
  auto& [columns, by_pixel, by_position, by_mask] = t.results;
  for (int64_t i = 0; i < by_pixel.size(); ++i) {
    by_pixel.set(i, i % 3);
    t.expected[1][i] += i % 3;
  }
  deformable_columns(t.rows, t.locations, t.weights, columns, context);
  deformable_columns_backward(t.grad, t.rows, t.locations, t.weights, by_pixel, by_position,
                              by_mask, context);
  t.check();
}

}  // namespace
}  // namespace voxops::test::deform_conv2d_test
