// Awkward data must cost about as much as ordinary data. Comparing all pairs would take
// kPoints / 16 steps for each search, or for each packet of them.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <random>
#include <vector>

#include "array.h"
#include "voxops/ball_query.h"
#include "voxops/knn.h"
#include "voxops/points_in_boxes.h"
#include "work.h"

namespace voxops::test::scaling_test {
namespace {

constexpr int64_t kPoints = 12000, kFound = 4;

using Point = std::array<float, 3>;
using Cloud = std::vector<Point>;

// `change(index, point)` may alter each of some points in the cube [-1, 1]³.
Cloud draw_cloud(const std::function<void(int64_t, Point&)>& change) {
  std::seed_seq seed{1};
  std::mt19937 random(seed);
  Cloud cloud(kPoints);
  for (int64_t i = 0; i < kPoints; ++i) {
    for (float& value : cloud[i]) value = std::uniform_real_distribution<float>(-1, 1)(random);
    change(i, cloud[i]);
  }
  return cloud;
}

void scale(Point& point, float factor) {
  for (float& value : point) value *= factor;
}

Cloud ordinary() {
  return draw_cloud([](int64_t /*i*/, Point& /*p*/) {});
}

std::vector<Cloud> awkward() {
  return {
      draw_cloud([](int64_t i, Point& p) { scale(p, i % 10 < 3 ? INFINITY : 1); }),
      draw_cloud([](int64_t i, Point& p) { scale(p, i < kPoints / 2 ? INFINITY : 1); }),
      draw_cloud([](int64_t /*i*/, Point& p) { p[0] = INFINITY; }),
      draw_cloud([](int64_t i, Point& p) { p[i % 3] *= i % 10 < 5 ? INFINITY : 1; }),
      draw_cloud([](int64_t i, Point& p) { p[i % 3] *= i % 10 < 5 ? NAN : 1; }),
      draw_cloud([](int64_t i, Point& p) { scale(p, i % 10 < 3 ? 0 : 1); }),
      draw_cloud([](int64_t i, Point& p) { scale(p, i % 10 < 3 ? 1e30F : 1); }),
      draw_cloud([](int64_t i, Point& p) { scale(p, std::pow(10.F, static_cast<float>(i % 9))); })};
}

// More threads cut a cloud into more trees, which adds steps.
Context one_thread() { return {.threads = 1}; }

template <class Row>
ConstView rows_of(const std::vector<Row>& rows) {
  return {rows.data(), DType::kFloat32, {1, std::ssize(rows), std::ssize(rows[0])}};
}

int64_t knn_work(const Cloud& points, const Cloud& queries) {
  std::vector<float> distances(kPoints * kFound);
  std::vector<int64_t> indices(kPoints * kFound);
  const Dims shape{1, kPoints, kFound};
  return work_of([&] {
    knn(rows_of(points), rows_of(queries), {distances.data(), DType::kFloat32, shape},
        {indices.data(), DType::kInt64, shape}, one_thread());
  });
}

int64_t ball_work(const Cloud& points, const Cloud& centers, double radius = 0.05) {
  std::vector<int64_t> indices(kPoints * kFound), counts(kPoints);
  return work_of([&] {
    ball_query(rows_of(points), rows_of(centers), 0, radius,
               {indices.data(), DType::kInt64, {1, kPoints, kFound}},
               {counts.data(), DType::kInt64, {1, kPoints}}, one_thread());
  });
}

// With a box at each point, as a point-based detector proposes.
int64_t box_work(const Cloud& points) {
  std::vector<std::array<float, 7>> boxes;
  for (const auto [x, y, z] : points) boxes.push_back({x, y, z, 0.05F, 0.05F, 0.05F, 1});
  std::vector<int64_t> first(kPoints);
  return work_of([&] {
    points_in_boxes(rows_of(points), rows_of(boxes), BoxOrigin::kCenter,
                    {first.data(), DType::kInt64, {1, kPoints}}, one_thread());
  });
}

void expect_near_the_ordinary_work(const std::function<int64_t(const Cloud&)>& work) {
  const int64_t usual = work(ordinary());
  EXPECT_LT(usual, 20 * kPoints);
  for (int kind = 0; const Cloud& cloud : awkward()) {
    EXPECT_LT(work(cloud), 3 * usual) << "awkward cloud " << kind;
    ++kind;
  }
}

TEST(Scaling, KnnOfAwkwardClouds) {
  expect_near_the_ordinary_work([](const Cloud& cloud) { return knn_work(cloud, cloud); });
}

TEST(Scaling, BallQueryOfAwkwardClouds) {
  expect_near_the_ordinary_work([](const Cloud& cloud) { return ball_work(cloud, cloud); });
}

TEST(Scaling, PointsInBoxesOfAwkwardClouds) { expect_near_the_ordinary_work(box_work); }

TEST(Scaling, CopiesOfAQueryShareOneSearch) {
  const Cloud sphere =
      draw_cloud([](int64_t /*i*/, Point& p) { scale(p, 1 / std::hypot(p[0], p[1], p[2])); });
  const Cloud centres = draw_cloud([](int64_t i, Point& p) { p = {i % 2 == 0 ? 0 : 1e-6F, 0, 0}; });
  EXPECT_LT(knn_work(sphere, centres), kPoints / 2);
  EXPECT_LT(ball_work(sphere, centres, 0.999), kPoints / 2);
}

TEST(Scaling, FewPointsOfManyDimensionsAreMeasuredExactly) {
  constexpr int64_t kCount = 4000, kQueries = 16, kColumns = 32;
  for (const double offset : {0, 100}) {
    auto points = Array::uniform(DType::kFloat32, {1, kCount, kColumns}, offset, offset + 1);
    points.set(0, 1e6);
    const auto queries =
        Array::uniform(DType::kFloat32, {1, kQueries, kColumns}, offset, offset + 1, 1);
    const Array distances(DType::kFloat32, {1, kQueries, kFound}),
        indices(DType::kInt64, distances.shape());
    EXPECT_LT(work_of([&] { knn(points, queries, distances, indices); }), 2 * kQueries * kFound);
  }
}

}  // namespace
}  // namespace voxops::test::scaling_test
