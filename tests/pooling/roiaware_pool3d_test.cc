#include "voxops/roiaware_pool3d.h"

#include <cmath>
#include <complex>
#include <vector>

#include "fixture.h"
#include "winners.h"

namespace voxops::test::roiaware_pool3d_test {
namespace {

VOXOPS_KERNEL_SUITE(RoiAwarePool3d);

constexpr int64_t kBoxes = 3, kX = 3, kY = 2, kZ = 2;

// The first points of each cell, by turning every point into every box.
std::vector<std::vector<int64_t>> find_members(const Array& points, const Array& boxes,
                                               const RoiPooling& pooling) {
  std::vector<std::vector<int64_t>> cells(kBoxes * kX * kY * kZ);
  for (int64_t m = 0; m < kBoxes; ++m) {
    const auto box = [&](int field) { return boxes[7 * m + field]; };
    for (int64_t p = 0; p < points.shape()[0]; ++p) {
      const auto local = std::complex(points[3 * p] - box(0), points[3 * p + 1] - box(1)) *
                         std::polar(1.0, -box(6));
      const double x = local.real() / box(3) + 0.5, y = local.imag() / box(4) + 0.5;
      const double z =
          (points[3 * p + 2] - box(2)) / box(5) + (pooling.origin == BoxOrigin::kCenter ? 0.5 : 0);
      if (const bool inside = x > 0 && x < 1 && y > 0 && y < 1 && z >= 0 && z <= 1; !inside) {
        continue;
      }
      const auto step = [](double place, int64_t steps) {
        return std::min(static_cast<int64_t>(place * static_cast<double>(steps)), steps - 1);
      };
      auto& cell = cells[((m * kX + step(x, kX)) * kY + step(y, kY)) * kZ + step(z, kZ)];
      if (std::ssize(cell) < pooling.max_points) cell.push_back(p);
    }
  }
  return cells;
}

void check_pooling(DType dtype, const RoiPooling& pooling, int64_t count, int64_t channels,
                   Layout layout, const Context& context) {
  const bool is_max = pooling.reduction == Reduction::kMax;
  auto points = Array::uniform(dtype, {count, 3}, -1, 7).as(layout);
  points.set(2, NAN);
  const auto boxes = Array::uniform(dtype, {kBoxes, 7}, 1.5, 3, 2).as(layout);
  const auto features = tied_values(dtype, {count, channels}, is_max).as(layout);
  const auto grad = tied_values(dtype, {kBoxes, kX, kY, kZ, channels}, false, 3).as(layout);
  const auto cells = find_members(points, boxes, pooling);
  const auto expected = is_max ? Reduced::extremes(features, cells, grad)
                               : Reduced::sums(features, cells, grad, true);

  const Array output(dtype, grad.shape(), layout), grad_features(dtype, features.shape(), layout);
  roiaware_pool3d(points, features, boxes, pooling, output, context);
  is_max ? expected.expect_picked(output) : expect_close(output, expected.values);
  roiaware_pool3d_backward(grad, points, features, boxes, pooling, grad_features, context);
  expect_close(grad_features, expected.gradients);
}

TEST_P(RoiAwarePool3d, MatchesPlainLoops) {
  for (const Reduction reduction : {Reduction::kMax, Reduction::kMean}) {
    check_pooling(dtype(), {reduction}, 150, 37, Layout::kBackwards, on_threads(3));
    // More points than a GPU's tile, and more in a cell than it keeps.
    const bool once = dtype() == DType::kFloat32 || !context.cuda;
    check_pooling(dtype(), {reduction, 2, BoxOrigin::kCenter}, once ? 1100 : 100, 3,
                  Layout::kContiguous, context);
  }
}

TEST_P(RoiAwarePool3d, RefusesASum) {
  const Array points(dtype(), {1, 3}), boxes(dtype(), {1, 7}), output(dtype(), {1, 1, 1, 1, 3});
  expect_error<std::invalid_argument>(
      [&] { roiaware_pool3d(points, points, boxes, {Reduction::kSum}, output, context); },
      "roiaware_pool3d: reduction must be a max or a mean, got 0");
}

}  // namespace
}  // namespace voxops::test::roiaware_pool3d_test
