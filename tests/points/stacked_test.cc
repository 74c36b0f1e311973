// Each cloud of a stack gets what it would get alone, counted from its first row.
#include "voxops/stacked.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "clouds.h"
#include "fixture.h"
#include "tensor/views.h"
#include "voxops/ball_query.h"
#include "voxops/furthest_point_sample.h"
#include "voxops/knn.h"
#include "voxops/points_in_boxes.h"

namespace voxops::test::stacked_test {
namespace {

VOXOPS_KERNEL_SUITE(Stacks);

using Integers = std::vector<int64_t>;
constexpr DType kInt64 = DType::kInt64;

Array integers(DType dtype, const Integers& values) {
  Array array(dtype, {std::ssize(values)}, Layout::kBackwards);
  for (int64_t i = 0; i < array.size(); ++i) array.set(i, static_cast<double>(values[i]));
  return array;
}

class Stack {
 public:
  Stack(DType dtype, const Integers& offsets, int64_t columns, unsigned seed)
      : offsets_(integers(seed == 0 ? kInt64 : DType::kInt32, offsets)),
        rows_(on_lattice(dtype, {offsets.back(), columns}, seed)
                  .as(seed == 0 ? Layout::kContiguous : Layout::kBackwards)) {}

  operator Stacked() const { return {rows_, offsets_}; }
  int64_t clouds() const { return offsets_.size() - 1; }
  int64_t total() const { return rows_.shape()[0]; }
  int64_t start(int64_t cloud) const { return static_cast<int64_t>(offsets_[cloud]); }
  int64_t size(int64_t cloud) const { return start(cloud + 1) - start(cloud); }

  // As a batch of one.
  ConstView alone(int64_t cloud) const {
    const auto own = slice<const void>(rows_, 0, {start(cloud), start(cloud + 1)});
    return {
        own.data, own.dtype, {1, own.shape[0], own.shape[1]}, {0, own.strides[0], own.strides[1]}};
  }

  // Appends a cloud's own indices, as rows of the stack.
  void append_rows(int64_t cloud, const Array& indices, std::vector<double>& to) const {
    for (const double index : indices.values()) {
      to.push_back(index < 0 || size(cloud) == 0 ? index
                                                 : index + static_cast<double>(start(cloud)));
    }
  }

 private:
  Array offsets_;
  Array rows_;
};

void append(const Array& values, std::vector<double>& to) {
  std::ranges::copy(values.values(), std::back_inserter(to));
}

// With an empty cloud first, in the middle and last, and one that is asked nothing.
Integers point_offsets() { return {0, 0, 70, 72, 72, 400, 430, 430}; }
Integers query_offsets() { return {0, 2, 7, 12, 15, 70, 70, 71}; }

TEST_P(Stacks, FurthestPointSample) {
  const Stack points(dtype(), {0, 70, 72, 73, 300}, 3, 0);
  const Array samples(kInt64, {points.clouds(), 5}), own(kInt64, {1, 5});
  furthest_point_sample_stacked(points, samples, on_threads(3));
  std::vector<double> expected;
  for (int64_t cloud = 0; cloud < points.clouds(); ++cloud) {
    furthest_point_sample(points.alone(cloud), own);
    points.append_rows(cloud, own, expected);
  }
  EXPECT_EQ(samples.values(), expected);
}

TEST_P(Stacks, BallQuery) {
  const Stack points(dtype(), {0, 0, 70, 72, 72, 4400, 4430, 4430}, 3, 0);
  const Stack centers(dtype(), query_offsets(), 3, 1);
  const Array indices(kInt64, {centers.total(), 9}), counts(kInt64, {centers.total()});
  ball_query_stacked(points, centers, 0, 0.3, indices, counts, on_threads(3));
  std::vector<double> expected, expected_counts;
  for (int64_t cloud = 0; cloud < points.clouds(); ++cloud) {
    const Array own(kInt64, {1, centers.size(cloud), 9}),
        own_counts(kInt64, {1, centers.size(cloud)});
    ball_query(points.alone(cloud), centers.alone(cloud), 0, 0.3, own, own_counts);
    points.append_rows(cloud, own, expected);
    append(own_counts, expected_counts);
  }
  EXPECT_EQ(indices.values(), expected);
  EXPECT_EQ(counts.values(), expected_counts);
}

TEST_P(Stacks, Knn) {
  for (const int64_t columns : {3, 6}) {
    const Stack points(dtype(), point_offsets(), columns, 0),
        queries(dtype(), query_offsets(), columns, 1);
    const Array distances(dtype(), {queries.total(), 4}), indices(kInt64, distances.shape());
    knn_stacked(points, queries, distances, indices, on_threads(3));
    std::vector<double> expected, expected_distances;
    for (int64_t cloud = 0; cloud < points.clouds(); ++cloud) {
      const Array own_distances(dtype(), {1, queries.size(cloud), 4}),
          own(kInt64, own_distances.shape());
      knn(points.alone(cloud), queries.alone(cloud), own_distances, own);
      points.append_rows(cloud, own, expected);
      append(own_distances, expected_distances);
    }
    EXPECT_EQ(indices.values(), expected);
    EXPECT_EQ(distances.values(), expected_distances);
  }
}

TEST_P(Stacks, PointsInBoxes) {
  const Stack points(dtype(), point_offsets(), 3, 0), boxes(dtype(), query_offsets(), 7, 1);
  const Array first(kInt64, {points.total()});
  points_in_boxes_stacked(points, boxes, BoxOrigin::kCenter, first, on_threads(3));
  std::vector<double> expected;
  for (int64_t cloud = 0; cloud < points.clouds(); ++cloud) {
    const Array own(kInt64, {1, points.size(cloud)});
    points_in_boxes(points.alone(cloud), boxes.alone(cloud), BoxOrigin::kCenter, own);
    boxes.append_rows(cloud, own, expected);
  }
  EXPECT_EQ(first.values(), expected);
}

TEST_P(Stacks, WrongOffsetsAreRefusedOrStayWithinBounds) {
  const auto points = on_lattice(dtype(), {20, 3}), boxes = on_lattice(dtype(), {20, 7});
  const Array distances(dtype(), {20, 2}), indices(kInt64, {20, 2}), each(kInt64, {20}),
      samples(kInt64, {3, 2});
  const auto check = [&](const Integers& values, const std::string& complaint) {
    const Array offsets = integers(kInt64, values);
    const Stacked stack{points, offsets};
    const auto expect = [&](const std::string& name, const Array& result, const auto& call) {
      if (!context.cuda) {
        return expect_error<std::invalid_argument>(
            call, name + ": the offsets of points must rise from 0 to 20, got " + complaint);
      }
      call();
      EXPECT_GE(std::ranges::min(result.values()), -1);
      EXPECT_LT(std::ranges::max(result.values()), 20);
    };
    expect("knn_stacked", indices, [&] { knn_stacked(stack, stack, distances, indices, context); });
    expect("ball_query_stacked", indices,
           [&] { ball_query_stacked(stack, stack, 0, 2, indices, each, context); });
    expect("furthest_point_sample_stacked", samples,
           [&] { furthest_point_sample_stacked(stack, samples, context); });
    expect("points_in_boxes_stacked", each, [&] {
      points_in_boxes_stacked(stack, {boxes, offsets}, BoxOrigin::kBottom, each, context);
    });
  };
  check({-5, 3, 9, 20}, "-5 at position 0");
  check({0, 30, 25, 20}, "25 at position 2");
  check({0, 3, 9, 19}, "19 at position 3");
  check({0, 3, 9, int64_t{1} << 40}, "1099511627776 at position 3");
}

}  // namespace
}  // namespace voxops::test::stacked_test
