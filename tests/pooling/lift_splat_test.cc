#include "voxops/lift_splat.h"

#include <vector>

#include "fixture.h"

namespace voxops::test::lift_splat_test {
namespace {

VOXOPS_KERNEL_SUITE(LiftSplat);

struct Lists {
  Array ends;
  Array entries;

  Lists(int64_t count, int64_t points)
      : ends(DType::kInt32, {2, count}), entries(DType::kInt32, {2, points, 2}) {}
  operator PointLists() const { return {ends, entries}; }
  operator ConstPointLists() const { return {ends, entries}; }
};

// Two batch elements of two cameras, each with 3 x 2 pixels.
struct Scene {
  static constexpr int64_t kImage = 6;
  DType dtype;
  int64_t depths;
  int64_t channels;
  VoxelGrid grid;

  int64_t cells = grid.x * grid.y * (grid.keep_z ? grid.z : 1);
  int64_t points = 2 * depths * kImage;
  Array coords = Array::uniform(DType::kInt64, {2, 2, depths, 3, 2, 3}, -1, 5);
  Array depth = Array::uniform(dtype, {2, 2, depths, 3, 2}, -1, 1, 1);
  Array features = Array::uniform(dtype, {2, 2, channels, 3, 2}, -1, 1, 2);
  Array grad = Array::uniform(dtype, {2, channels, cells}, -1, 1, 3);
  Lists by_cell{cells, points};
  Lists by_pixel{2 * kImage, points};

  // Calls `visit(point, place in features, place in the output)` for each term of the sum.
  template <class Visit>
  void for_each_term(const Visit& visit) const {
    for (int64_t p = 0; p < 2 * points; ++p) {
      const auto at = [&](int axis) { return static_cast<int64_t>(coords[3 * p + axis]); };
      if (std::min({at(0), at(1), at(2)}) < 0) continue;
      if (at(0) >= grid.x || at(1) >= grid.y || at(2) >= grid.z) continue;
      const int64_t cell = ((grid.keep_z ? at(2) : 0) * grid.y + at(1)) * grid.x + at(0);
      for (int64_t c = 0; c < channels; ++c) {
        visit(p, (p / kImage / depths * channels + c) * kImage + p % kImage,
              (p / points * channels + c) * cells + cell);
      }
    }
  }

  // The output, then the two gradients.
  std::array<Array, 3> train(Layout layout, const Context& context) const {
    std::array results{Array(dtype, grad.shape(), layout), Array(dtype, depth.shape()),
                       Array(dtype, features.shape(), layout)};
    lift_splat(depth.as(layout), features.as(layout), by_cell, results[0], context);
    lift_splat_backward(grad.as(layout), depth.as(layout), features.as(layout), by_pixel,
                        results[1], results[2], context);
    return results;
  }
};

void check(const Scene& s, const Context& context) {
  std::vector<double> output(s.grad.size());
  std::vector<double> grad_depth(s.depth.size());
  std::vector<double> grad_features(s.features.size());
  s.for_each_term([&](int64_t point, int64_t feature, int64_t sum) {
    output[sum] += s.depth[point] * s.features[feature];
    grad_depth[point] += s.grad[sum] * s.features[feature];
    grad_features[feature] += s.grad[sum] * s.depth[point];
  });
  for (const Layout layout : kLayouts) {
    splat_plan(s.coords.as(layout), s.grid, s.by_cell, s.by_pixel, context);
    const auto results = s.train(layout, context);
    expect_close(results[0], output);
    expect_close(results[1], grad_depth);
    expect_close(results[2], grad_features);
  }
}

TEST_P(LiftSplat, MatchesAPlainLoop) {
  for (const int64_t channels : kChannelCounts) {
    check({dtype(), 9, channels, {4, 2, 3, channels % 2 == 0}}, context);
  }
  check({dtype(), 2, 264, {2, 3, 4, false}}, context);
}

TEST_P(LiftSplat, MatchesOnSeveralThreads) {
  check({dtype(), 400, 5, {3, 4, 4, true}}, on_threads(7));
}

TEST_P(LiftSplat, IsUnharmedByAnyLists) {
  Scene s{dtype(), 9, 8, {4, 2, 3, true}};
  for (Lists* lists : {&s.by_cell, &s.by_pixel}) {
    for (Array* part : {&lists->ends, &lists->entries}) {
      const auto wild = Array::uniform(DType::kInt32, part->shape(), -20, 130);
      for (int64_t i = 0; i < wild.size(); ++i) {
        part->set(i, i % 11 == 0 ? wild[i] * 1.6e7 : wild[i]);
      }
    }
  }
  for (const Array& result : s.train(Layout::kContiguous, context)) {
    for (const double value : result.values()) ASSERT_LE(std::abs(value), s.points);
  }
}

TEST_P(LiftSplat, ListsAnyPoints) {
  Array owners(DType::kInt64, {2, 3});
  Array partners(DType::kInt64, {2, 3});
  const std::array<std::array<double, 2>, 6> points{
      {{1, 7}, {0x1p32, 8}, {0, 0x1p32}, {-1, 4}, {1, -9}, {1, 6}}};
  for (int64_t i = 0; i < 6; ++i) {
    owners.set(i, points.at(i)[0]);
    partners.set(i, points.at(i)[1]);
  }
  const Lists lists(2, 3);
  list_points(owners, partners.as(Layout::kBackwards), lists, context);
  EXPECT_EQ(lists.ends.values(), (std::vector<double>{1, 2, 0, 2}));
  EXPECT_EQ(lists.entries.values(),
            (std::vector<double>{2, 0x1p31 - 1, 0, 7, 1, 8, 1, -1, 2, 6, 0, 4}));
}

TEST(LiftSplatErrors, LeaveTheOutputUntouched) {
  const Scene s{DType::kFloat32, 4, 2, {4, 2, 3, false}};
  const Array output(s.dtype, {2, 2, 9});
  expect_error<std::invalid_argument>(
      [&] { lift_splat(s.depth, s.features, s.by_cell, output); },
      "lift_splat: by_cell.ends must flatten to (2, 9), got (2, 8)");
  EXPECT_TRUE(output.untouched());
}

}  // namespace
}  // namespace voxops::test::lift_splat_test
