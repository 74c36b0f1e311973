#include "voxops/roipoint_pool3d.h"

#include <cmath>
#include <complex>
#include <vector>

#include "fixture.h"

namespace voxops::test::roipoint_pool3d_test {
namespace {

VOXOPS_KERNEL_SUITE(RoiPointPool3d);

// The point in each slot of one batch element's boxes, by turning every point into every box.
Array find_slots(const Array& points, const Array& boxes, int64_t slots) {
  Array indices(DType::kInt64, {1, boxes.shape()[1], slots});
  for (int64_t m = 0; m < boxes.shape()[1]; ++m) {
    const auto box = [&](int field) { return boxes[7 * m + field]; };
    std::vector<double> hits;
    for (int64_t p = 0; p < points.shape()[1]; ++p) {
      const auto local = std::complex(points[3 * p] - box(0), points[3 * p + 1] - box(1)) *
                         std::polar(1.0, -box(6));
      if (std::abs(local.real()) < box(3) / 2 && std::abs(local.imag()) < box(4) / 2 &&
          std::abs(points[3 * p + 2] - box(2)) <= box(5) / 2) {
        hits.push_back(static_cast<double>(p));
      }
    }
    for (int64_t k = 0; k < slots; ++k) {
      indices.set(m * slots + k, hits.empty() ? -1 : hits[k % hits.size()]);
    }
  }
  return indices;
}

void check_pooling(DType dtype, int64_t count, int64_t channels, int64_t slots,
                   const Context& context) {
  constexpr int64_t kBoxes = 20;
  const int64_t columns = 3 + channels;
  auto points = Array::uniform(dtype, {1, count, 3}, -1, 4);
  points.set(2, NAN);
  const auto features = Array::uniform(dtype, {1, count, channels}, -1, 1, 1);
  const auto boxes = Array::uniform(dtype, {1, kBoxes, 7}, 0, 3, 2);
  const auto grad = Array::uniform(dtype, {1, kBoxes, slots, columns}, -1, 1, 3);

  const Array expected_indices = find_slots(points, boxes, slots);
  std::vector<double> rows(grad.size());
  std::vector<double> point_sums(points.size());
  std::vector<double> feature_sums(features.size());
  for (int64_t i = 0; i < grad.size(); ++i) {
    const auto p = static_cast<int64_t>(expected_indices[i / columns]);
    const int64_t c = i % columns;
    if (p < 0) continue;
    rows[i] = c < 3 ? points[3 * p + c] : features[channels * p + c - 3];
    (c < 3 ? point_sums[3 * p + c] : feature_sums[channels * p + c - 3]) += grad[i];
  }
  for (const Layout layout : kLayouts) {
    const Array pooled(dtype, grad.shape());
    const Array counts(DType::kInt64, {1, kBoxes});
    const Array indices(DType::kInt64, expected_indices.shape());
    const Array grad_points(dtype, points.shape(), layout);
    const Array grad_features(dtype, features.shape(), layout);
    roipoint_pool3d(points.as(layout), features.as(layout), boxes.as(layout), BoxOrigin::kCenter,
                    pooled, counts, indices, context);
    roipoint_pool3d_backward(grad.as(layout), indices.as(layout), grad_points, grad_features,
                             context);
    expect_same(indices, expected_indices);
    EXPECT_EQ(pooled.values(), rows);
    expect_close(grad_points, point_sums);
    expect_close(grad_features, feature_sums);
  }
}

TEST_P(RoiPointPool3d, MatchesBruteForce) {
  for (const int64_t channels : kChannelCounts) check_pooling(dtype(), 200, channels, 9, context);
  for (const int64_t count : {1, 64, 1025}) check_pooling(dtype(), count, 0, 30, context);
}

TEST_P(RoiPointPool3d, MatchesOnSeveralThreads) {
  check_pooling(dtype(), 5000, 8, 300, on_threads(7));
}

TEST(RoiPointPool3dErrors, LeaveTheOutputsUntouched) {
  const Array points(DType::kFloat32, {2, 4, 3});
  const Array pooled(DType::kFloat32, {2, 5, 8, 6});
  const Array counts(DType::kInt64, {2, 5});
  const Array indices(DType::kInt64, {2, 5, 8});
  expect_error<std::invalid_argument>(
      [&] {
        roipoint_pool3d(points, points, Array(DType::kFloat32, {2, 5, 9}), BoxOrigin::kBottom,
                        pooled, counts, indices);
      },
      "roipoint_pool3d: boxes must have shape (B, M, 7), got (2, 5, 9)");
  EXPECT_TRUE(pooled.untouched() && counts.untouched() && indices.untouched());
}

}  // namespace
}  // namespace voxops::test::roipoint_pool3d_test
