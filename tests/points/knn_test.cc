#include "voxops/knn.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "clouds.h"
#include "fixture.h"

namespace voxops::test::knn_test {
namespace {

VOXOPS_KERNEL_SUITE(Knn);

void check(DType dtype, int64_t count, int64_t asked, int64_t k, Layout layout,
           const Context& context) {
  const auto points = on_lattice(dtype, {2, count, 3}),
             queries = on_lattice(dtype, {2, asked, 3}, 1);
  const Array distances(dtype, {2, asked, k}), indices(DType::kInt64, {2, asked, k});
  knn(points.as(layout), queries.as(layout), distances, indices, context);

  Array expected(dtype, distances.shape());
  std::vector<double> expected_indices;
  for (int64_t query = 0; query < 2 * asked; ++query) {
    std::vector<std::pair<double, int64_t>> all(k, {HUGE_VAL, 0});
    for (int64_t i = 0; i < count; ++i) {
      const double square = squared_distance(points, query / asked * count + i, queries, query);
      if (!std::isnan(square)) all.emplace_back(square, i);
    }
    std::partial_sort(all.begin(), all.begin() + k, all.end());
    for (int64_t j = 0; j < k; ++j) {
      expected.set(query * k + j, std::sqrt(all[j].first));
      expected_indices.push_back(all[j].second);
    }
  }
  expect_same(distances, expected);
  EXPECT_EQ(indices.values(), expected_indices);
}

TEST_P(Knn, MatchesASort) {
  for (const Layout layout : kLayouts) check(dtype(), 37, 5, 3, layout, context);
  check(dtype(), 0, 3, 2, Layout::kContiguous, context);
  check(dtype(), 9, 4, 12, Layout::kContiguous, context);
  check(dtype(), 90, 19, 40, Layout::kContiguous, context);
  check(dtype(), 300, 70, 8, Layout::kContiguous, on_threads(3));
}

}  // namespace
}  // namespace voxops::test::knn_test
