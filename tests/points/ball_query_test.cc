#include "voxops/ball_query.h"

#include <vector>

#include "clouds.h"
#include "fixture.h"

namespace voxops::test::ball_query_test {
namespace {

VOXOPS_KERNEL_SUITE(BallQuery);

void check(const Array& points, const Array& centers, int64_t slots, double radius,
           const Context& context) {
  const int64_t count = points.shape()[1], balls = centers.shape()[1];
  std::vector<double> expected, expected_counts;
  for (int64_t ball = 0; ball < 2 * balls; ++ball) {
    std::vector<double> hits;
    for (int64_t i = 0; i < count && std::ssize(hits) < slots; ++i) {
      const double square = squared_distance(points, ball / balls * count + i, centers, ball);
      if (square == 0 || (square >= 0.25 && square < radius * radius)) hits.push_back(i);
    }
    expected_counts.push_back(hits.size());
    hits.resize(slots, hits.empty() ? 0 : double{hits[0]});
    expected.insert(expected.end(), hits.begin(), hits.end());
  }
  const Array indices(DType::kInt64, {2, balls, slots}), counts(DType::kInt64, {2, balls});
  ball_query(points, centers, 0.5, radius, indices, counts, context);
  EXPECT_EQ(indices.values(), expected);
  EXPECT_EQ(counts.values(), expected_counts);
}

void check(DType dtype, int64_t count, int64_t balls, int64_t slots, double radius, Layout layout,
           const Context& context) {
  check(on_lattice(dtype, {2, count, 3}).as(layout), on_lattice(dtype, {2, balls, 3}, 1).as(layout),
        slots, radius, context);
}

TEST_P(BallQuery, MatchesAPlainLoop) {
  for (const Layout layout : kLayouts) check(dtype(), 77, 5, 6, 1, layout, context);
  check(dtype(), 0, 3, 2, 1, Layout::kContiguous, context);
  check(dtype(), 1300, 49, 20, 0.75, Layout::kContiguous, on_threads(3));
  check(dtype(), 600, 49, 9, 5, Layout::kContiguous, context);
}

// CUDA's tiles have 1,024 points. The slots run out with the first, in the second, or never.
TEST_P(BallQuery, FillsItsSlotsAcrossTiles) {
  Array centre(dtype(), {2, 1, 3});
  for (int64_t i = 0; i < centre.size(); ++i) centre.set(i, -1);
  const auto points = Array::uniform(dtype(), {2, 2048, 3}, 0, 1);
  for (const int64_t slots : {1024, 1100, 2049}) check(points, centre, slots, 9, context);
}

TEST_P(BallQuery, GivesCopiesOfACentreItsAnswerInTheirOwnCloud) {
  const auto points = on_lattice(dtype(), {2, 200, 3});
  const auto centers = Array::uniform(DType::kInt32, {2, 60, 3}, 1, 3);
  Array typed(dtype(), centers.shape());
  for (int64_t i = 0; i < typed.size(); ++i) typed.set(i, centers[i]);
  check(points, typed, 4, 0.75, context);
}

}  // namespace
}  // namespace voxops::test::ball_query_test
