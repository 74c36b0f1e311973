#include "voxops/furthest_point_sample.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "clouds.h"
#include "fixture.h"

namespace voxops::test::furthest_point_sample_test {
namespace {

VOXOPS_KERNEL_SUITE(FurthestPointSample);

std::vector<double> by_plain_loop(const Array& points, int64_t samples) {
  const int64_t count = points.shape()[1];
  std::vector<double> taken;
  for (int64_t first = 0; first < 2 * count; first += count) {
    std::vector<double> nearest(count, HUGE_VAL);
    for (int64_t step = 0, last = 0; step < samples; ++step) {
      taken.push_back(last);
      for (int64_t i = 0; i < count; ++i) {
        const double square = squared_distance(points, first + i, points, first + last);
        nearest[i] = std::isnan(square) ? -1 : std::min(nearest[i], square);
      }
      last = std::ranges::max_element(nearest) - nearest.begin();
    }
  }
  return taken;
}

TEST_P(FurthestPointSample, MatchesAPlainLoop) {
  for (const auto& [count, wanted] : {std::pair{1, 2}, {7, 9}, {300, 50}}) {
    const auto points = on_lattice(dtype(), {2, count, 3});
    const Array samples(DType::kInt64, {2, wanted});
    furthest_point_sample(points.as(Layout::kBackwards), samples, on_threads(2));
    EXPECT_EQ(samples.values(), by_plain_loop(points, wanted));
  }
}

// CUDA holds a cloud in registers, then shared memory, then global memory. Twins stand far out at
// each place where one of those ends in some type, and the first of each must be taken.
TEST_P(FurthestPointSample, ReachesEveryPartOfALargeCloud) {
  if (is_half(dtype())) GTEST_SKIP() << "they are held as float32";
  constexpr int64_t kCount = 10300;
  const std::vector<double> expected{0, 10240, 4095, 10299, 8192, 5120, 10239, 4096, 8191, 5119};
  auto points = on_lattice(dtype(), {1, kCount, 3});
  for (size_t step = 1; step < expected.size(); ++step) {
    const auto first = static_cast<int64_t>(expected[step]);
    for (const int64_t twin : {first, first + 2, first + 100}) {
      if (twin >= kCount) break;
      for (int axis = 0; axis < 3; ++axis) points.set(3 * twin + axis, std::pow(3.0, 12.0 - step));
    }
  }
  const Array samples(DType::kInt64, {1, std::ssize(expected)});
  furthest_point_sample(points, samples, context);
  EXPECT_EQ(samples.values(), expected);
}

// The distance from i to j is `diagonals[count + j - i]`, so that a large matrix takes no room.
void check_diagonals(Array diagonals, int64_t wanted, const Context& context) {
  const int64_t count = diagonals.size() / 2;
  diagonals.set(count, -2);
  const std::vector<double> values = diagonals.values();
  std::vector<double> expected, nearest(count, HUGE_VAL);
  for (int64_t last = 0; std::ssize(expected) < wanted;) {
    expected.push_back(last);
    for (int64_t i = 0; i < count; ++i) nearest[i] = std::min(nearest[i], values[count + i - last]);
    last = std::ranges::max_element(nearest) - nearest.begin();
  }
  const ConstView all = diagonals;
  const Array samples(DType::kInt64, {1, wanted});
  furthest_point_sample_by_distances(
      {advance(all.data, all.dtype, count), all.dtype, {1, count, count}, {0, -1, 1}}, samples,
      context);
  EXPECT_EQ(samples.values(), expected);
}

TEST_P(FurthestPointSample, ReachesEveryPartOfALargeMatrix) {
  if (is_half(dtype())) GTEST_SKIP() << "they are held as float32";
  const int64_t count = dtype() == DType::kFloat64 ? 16000 : 32000;
  check_diagonals(Array::uniform(dtype(), {2 * count}, 0, 1), 10, context);
}

// Point 0 comes first, and each pair of values then decides between points 1 and 2.
TEST_P(FurthestPointSample, OrdersDistancesOfAnySignToTheLastBit) {
  for (const auto& [first, second] :
       {std::pair{-0.0, 0.0}, {-1, -0.5}, {1, 1 + 0x1p-52}, {9, NAN}}) {
    Array diagonals = Array::uniform(dtype(), {6}, 0, 1);
    diagonals.set(4, first);
    diagonals.set(5, second);
    check_diagonals(std::move(diagonals), 2, context);
  }
}

TEST_P(FurthestPointSample, FollowsAMatrix) {
  constexpr int64_t kCount = 21;
  const auto points = Array::uniform(DType::kInt32, {2, kCount, 3}, 0, 5);
  Array distances(dtype(), {2, kCount, kCount});
  for (int64_t i = 0; i < distances.size(); ++i) {
    distances.set(
        i, squared_distance(points, i / kCount, points, i / kCount / kCount * kCount + i % kCount));
  }
  const Array samples(DType::kInt64, {2, 12});
  furthest_point_sample_by_distances(distances.as(Layout::kChannelsLast), samples, context);
  EXPECT_EQ(samples.values(), by_plain_loop(points, 12));
}

}  // namespace
}  // namespace voxops::test::furthest_point_sample_test
