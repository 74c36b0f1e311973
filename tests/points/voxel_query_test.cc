#include "voxops/voxel_query.h"

#include <array>
#include <cmath>
#include <vector>

#include "fixture.h"

namespace voxops::test::voxel_query_test {
namespace {

VOXOPS_KERNEL_SUITE(VoxelQuery);

constexpr int64_t kPoints = 50, kCentres = 14, kZ = 6, kY = 8, kX = 5;

// Whole coordinates, so that some points lie exactly at the radius.
Array lattice_points(DType dtype, int64_t count, unsigned seed) {
  const auto steps = Array::uniform(DType::kInt32, {count, 3}, 0, 5, seed);
  Array points(dtype, steps.shape());
  for (int64_t i = 0; i < points.size(); ++i) points.set(i, steps[i]);
  return points;
}

void check_query(DType dtype, const VoxelNeighbourhood& around, int64_t slots, Layout layout,
                 const Context& context) {
  const auto points = lattice_points(dtype, kPoints, 1),
             centers = lattice_points(dtype, kCentres, 2);
  auto cells = Array::uniform(DType::kInt64, {kCentres, 4}, -2, 9, 3);
  for (int64_t m = 0; m < kCentres; ++m) cells.set(4 * m, static_cast<double>(m % 4 - 1));
  const auto table = Array::uniform(DType::kInt32, {2, kZ, kY, kX}, -150, kPoints + 5, 4);
  const Array indices(DType::kInt64, {kCentres, slots}), counts(DType::kInt64, {kCentres});
  voxel_query(points.as(layout), centers.as(layout), cells.as(layout), table.as(layout), around,
              indices, counts, context);

  for (int64_t m = 0; m < kCentres; ++m) {
    std::vector<double> hits;
    for (int64_t i = 0; i < table.size() && std::ssize(hits) < slots; ++i) {
      const std::array cell{i / kX / kY / kZ, i / kX / kY % kZ, i / kX % kY, i % kX};
      const auto row = static_cast<int64_t>(table[i]);
      bool near = row >= 0 && row < kPoints && cells[4 * m] == static_cast<double>(cell[0]);
      double square = 0;
      for (int axis = 0; axis < 3 && near; ++axis) {
        near = std::abs(static_cast<int64_t>(cells[4 * m + 1 + axis]) - cell[1 + axis]) <=
               around.reach[axis];
        square += std::pow(points[3 * row + axis] - centers[3 * m + axis], 2);
      }
      if (near && square <= around.radius * around.radius) hits.push_back(table[i]);
    }
    ASSERT_EQ(counts[m], hits.size());
    hits.resize(slots, hits.empty() ? 0 : hits[0]);
    for (int64_t k = 0; k < slots; ++k) ASSERT_EQ(indices[m * slots + k], hits[k]);
  }
}

TEST_P(VoxelQuery, MatchesAWalkThroughTheWholeTable) {
  check_query(dtype(), {3, {1, 2, 3}}, 4, Layout::kContiguous, on_threads(3));
  check_query(dtype(), {3, {9, 9, 9}}, 35, Layout::kBackwards, context);  // more lines than lanes
}

}  // namespace
}  // namespace voxops::test::voxel_query_test
