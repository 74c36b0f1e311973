#include "voxops/furthest_point_sample.h"

#include <algorithm>
#include <utility>
#include <vector>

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
