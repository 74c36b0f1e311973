#include "voxops/knn.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "clouds.h"
#include "fixture.h"

namespace voxops::test::knn_test {
namespace {

VOXOPS_KERNEL_SUITE(Knn);

// In column order, rounding each step to R.
template <class R>
double squared_distance(const double* a, const double* b, int64_t columns) {
  R sum = 0;
  for (int64_t column = 0; column < columns; ++column) {
    const R offset = static_cast<R>(a[column]) - static_cast<R>(b[column]);
    sum += offset * offset;
  }
  return sum;
}

void check(const Array& points, const Array& queries, int64_t k, const Context& context) {
  const DType dtype = ConstView(points).dtype;
  const int64_t count = points.shape()[1], asked = queries.shape()[1], columns = points.shape()[2];
  const Array distances(dtype, {2, asked, k}), indices(DType::kInt64, {2, asked, k});
  knn(points, queries, distances, indices, context);

  const bool wide = dtype == DType::kFloat64;
  const auto measure = wide ? squared_distance<double> : squared_distance<float>;
  const std::vector<double> from = points.values(), to = queries.values();
  Array expected(dtype, distances.shape());
  std::vector<double> expected_indices;
  for (int64_t query = 0; query < 2 * asked; ++query) {
    std::vector<std::pair<double, int64_t>> all(k, {HUGE_VAL, count});
    for (int64_t i = 0; i < count; ++i) {
      const double square = measure(from.data() + (query / asked * count + i) * columns,
                                    to.data() + query * columns, columns);
      if (!std::isnan(square)) all.emplace_back(square, i);
    }
    std::partial_sort(all.begin(), all.begin() + k, all.end());
    for (int64_t j = 0; j < k; ++j) {
      expected.set(query * k + j, std::sqrt(all[j].first));
      expected_indices.push_back(all[j].second == count ? 0 : all[j].second);
    }
  }
  expect_same(distances, expected);
  EXPECT_EQ(indices.values(), expected_indices);
}

struct Sizes {
  int64_t points, queries, k, columns = 3;
};

void check_on_lattice(DType dtype, Sizes sizes, const Context& context,
                      Layout layout = Layout::kContiguous) {
  check(on_lattice(dtype, {2, sizes.points, sizes.columns}).as(layout),
        on_lattice(dtype, {2, sizes.queries, sizes.columns}, 1).as(layout), sizes.k, context);
}

TEST_P(Knn, MatchesASort) {
  for (const Layout layout : kLayouts) check_on_lattice(dtype(), {37, 5, 3}, context, layout);
  check_on_lattice(dtype(), {0, 3, 2}, context);
  check_on_lattice(dtype(), {9, 4, 12}, context);
  check_on_lattice(dtype(), {90, 19, 40}, context);
  check_on_lattice(dtype(), {300, 70, 8}, on_threads(3));
}

TEST_P(Knn, MeasuresOverAnyNumberOfColumns) {
  for (const Layout layout : kLayouts) check_on_lattice(dtype(), {37, 5, 3, 7}, context, layout);
  for (const int64_t columns : {0, 1, 2, 4, 21}) {
    check_on_lattice(dtype(), {130, 50, 4, columns}, on_threads(3));
  }
  check_on_lattice(dtype(), {0, 3, 2, 5}, context);
  check_on_lattice(dtype(), {9, 4, 12, 5}, context);
  check_on_lattice(dtype(), {400, 19, 40, 5}, context);
  check_on_lattice(dtype(), {4200, 2, 140, 4}, context);
}

// CUDA finds 32 neighbours in a scan, over tiles of 1,024 points, or of 128 points by 32 columns.
TEST_P(Knn, CrossesTheEdgesOfTiles) {
  if (dtype() != DType::kFloat32 && dtype() != DType::kFloat64) GTEST_SKIP() << "as in float32";
  for (const Sizes sizes : {Sizes{1200, 2, 33}, {1024, 1, 32}, {140, 2, 65, 1}, {140, 2, 9, 37}}) {
    check_on_lattice(dtype(), sizes, context);
  }
}

// Where dot products cancel, overflow or underflow, they must still rule out no true neighbour.
TEST_P(Knn, IsExactAtEveryOffsetAndScale) {
  const double huge = dtype() == DType::kFloat64 ? 1e153 : 4e18;
  for (const auto& [low, high] : {std::pair{-1.0, 1.0},
                                  {1000, 1001},
                                  {1000, 1000.001},
                                  {-huge, huge},
                                  {0, huge / 8},
                                  {0, 1e-3 / huge}}) {
    auto points = Array::uniform(dtype(), {2, 150, 9}, low, high);
    points.set(int64_t{150} * 9, 0);  // an outlier in the second cloud
    check(points, Array::uniform(dtype(), {2, 9, 9}, low, high, 1), 5, context);
  }
}

TEST_P(Knn, AnswersCopiesAndInfinitiesAlike) {
  constexpr std::array kValues{0.0, 0.0, 0.0, 1.0, 2.5, HUGE_VAL, -HUGE_VAL, double{NAN}};
  const auto draw = [&](const Dims& shape, unsigned seed) {
    Array values = Array::uniform(dtype(), shape, 0, 7.4, seed);
    for (int64_t i = 0; i < values.size(); ++i) {
      values.set(i, kValues.at(static_cast<size_t>(values[i])));
    }
    return values;
  };
  for (const int64_t columns : {3, 4}) {
    for (const int64_t k : {3, 60}) {
      check(draw({2, 90, columns}, 0), draw({2, 100, columns}, 1), k, context);
    }
  }
}

}  // namespace
}  // namespace voxops::test::knn_test
