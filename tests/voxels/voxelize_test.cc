#include "voxops/voxelize.h"

#include <map>
#include <vector>

#include "clouds.h"
#include "fixture.h"

namespace voxops::test::voxelize_test {
namespace {

VOXOPS_KERNEL_SUITE(Voxelize);

constexpr VoxelSpace kSpace{{0.5, 1, 2}, {0.5, 0, -1}, {3.5, 3, 3}};
constexpr int64_t kColumns = 5;

std::vector<double> voxel_of(const Array& points, int64_t point) {
  std::vector<double> voxel;
  for (int axis = 0; axis < 3; ++axis) {
    const double value = points[point * kColumns + axis];
    if (std::isnan(value) || value < kSpace.lowest.at(axis) || value >= kSpace.highest.at(axis)) {
      return {-1, -1, -1};
    }
    voxel.push_back(std::floor((value - kSpace.lowest.at(axis)) / kSpace.size.at(axis)));
  }
  return voxel;
}

struct Expected {
  std::vector<double> each, coords, counts, voxels;

  Expected(const Array& points, int64_t max_points, int64_t max_voxels) {
    std::map<std::vector<double>, int64_t> numbers;
    for (int64_t point = 0; point < points.shape()[0]; ++point) {
      const auto voxel = voxel_of(points, point);
      each.insert(each.end(), voxel.begin(), voxel.end());
      if (voxel[0] < 0 || (!numbers.contains(voxel) && std::ssize(numbers) == max_voxels)) continue;
      if (numbers.emplace(voxel, numbers.size()).second) {
        coords.insert(coords.end(), voxel.begin(), voxel.end());
      }
      counts.resize(numbers.size());
      voxels.resize(numbers.size() * max_points * kColumns);
      if (counts[numbers[voxel]] == max_points) continue;
      const int64_t slot = numbers[voxel] * max_points + counts[numbers[voxel]]++;
      for (int64_t c = 0; c < kColumns; ++c) {
        voxels[slot * kColumns + c] = points[point * kColumns + c];
      }
    }
  }
};

void check(DType dtype, int64_t count, int64_t max_points, int64_t most, Layout layout,
           const Context& context) {
  const auto points = on_lattice(dtype, {count, kColumns}).as(layout);
  const Expected expected(points, max_points, most);
  const Array each(DType::kInt64, {count, 3});
  voxel_coords(points, kSpace, each, context);
  EXPECT_EQ(each.values(), expected.each);

  const Array coords(DType::kInt64, {most, 3}), counts(DType::kInt64, {most});
  const Array slots(DType::kInt64, {count}), total(DType::kInt64, {1});
  assign_voxels(points, kSpace, max_points, {coords, counts, slots, total}, context);
  ASSERT_EQ(total[0], expected.counts.size());
  EXPECT_TRUE(std::equal(expected.coords.begin(), expected.coords.end(), coords.values().begin()));
  EXPECT_TRUE(std::equal(expected.counts.begin(), expected.counts.end(), counts.values().begin()));
  const Array voxels(dtype, {std::ssize(expected.counts), max_points, kColumns});
  fill_voxels(points, slots, voxels, context);
  EXPECT_EQ(voxels.values(), expected.voxels);
}

TEST_P(Voxelize, MatchesAPlainLoop) {
  for (const Layout layout : kLayouts) check(dtype(), 200, 3, 20, layout, context);
  check(dtype(), 0, 3, 4, Layout::kContiguous, context);
  check(dtype(), 9, 0, 4, Layout::kContiguous, context);
  check(dtype(), 9, 2, 0, Layout::kContiguous, context);
  check(dtype(), 1100, 22, 99, Layout::kContiguous, on_threads(3));
}

}  // namespace
}  // namespace voxops::test::voxelize_test
