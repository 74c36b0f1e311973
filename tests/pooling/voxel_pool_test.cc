#include "voxops/voxel_pool.h"

#include <vector>

#include "fixture.h"

namespace voxops::test::voxel_pool_test {
namespace {

VOXOPS_KERNEL_SUITE(VoxelPool);

void check_pooling(DType dtype, int64_t points, int64_t channels, const VoxelGrid& grid,
                   const Context& context) {
  const Dims pooled =
      grid.keep_z ? Dims{2, channels, grid.z, grid.y, grid.x} : Dims{2, channels, grid.y, grid.x};
  const int64_t cells = grid.x * grid.y * (grid.keep_z ? grid.z : 1);
  auto coords = Array::uniform(DType::kInt64, {2, points, 3}, -1, 7);
  coords.set(0, 0x1p62);
  const auto features = Array::uniform(dtype, {2, points, channels}, -1, 1, 1);
  const auto grad = Array::uniform(dtype, pooled, -1, 1, 2);

  std::vector<double> sums(grad.size());
  std::vector<double> gathered(features.size());
  for (int64_t p = 0; p < 2 * points; ++p) {
    const auto [x, y, z] =
        std::array{static_cast<int64_t>(coords[3 * p]), static_cast<int64_t>(coords[3 * p + 1]),
                   static_cast<int64_t>(coords[3 * p + 2])};
    if (std::min({x, y, z}) < 0 || x >= grid.x || y >= grid.y || z >= grid.z) continue;
    const int64_t cell = ((grid.keep_z ? z : 0) * grid.y + y) * grid.x + x;
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t place = (p / points * channels + c) * cells + cell;
      sums[place] += features[p * channels + c];
      gathered[p * channels + c] = grad[place];
    }
  }
  for (const Layout layout : kLayouts) {
    const Array output(dtype, pooled, layout);
    const Array grad_features(dtype, features.shape());
    voxel_pool(coords.as(layout), features.as(layout), grid, output, context);
    voxel_pool_backward(grad.as(layout), coords.as(layout), grid, grad_features, context);
    expect_close(output, sums);
    EXPECT_EQ(grad_features.values(), gathered);
  }
}

TEST_P(VoxelPool, MatchesAPlainLoop) {
  for (const int64_t channels : kChannelCounts) {
    check_pooling(dtype(), 150, channels, {6, 4, 5, false}, context);
    check_pooling(dtype(), 150, channels, {3, 5, 6, true}, context);
  }
}

// CUDA adds a cell's points in pieces of 128, which are counted from the cell's own first point.
TEST_P(VoxelPool, ACrowdedCellsSumDoesNotDependOnItsNeighbours) {
  for (const int64_t crowd : {128, 129, 400}) {
    const auto features = Array::uniform(dtype(), {1, crowd + 77, 8}, -1, 1);
    std::vector<double> sums(16);
    for (int64_t i = 0; i < features.size(); ++i) {
      sums[i % 8 * 2 + (i / 8 < crowd ? 1 : 0)] += features[i];
    }
    const auto pool = [&](double cell_of_the_rest) {
      auto coords = Array::uniform(DType::kInt32, {1, crowd + 77, 3}, 0, 1);
      for (int64_t p = 0; p < crowd + 77; ++p) coords.set(3 * p, p < crowd ? 1 : cell_of_the_rest);
      Array output(dtype(), {1, 8, 1, 2});
      voxel_pool(coords, features, {2, 1, 1}, output, context);
      return output;
    };
    const Array beside = pool(0), alone = pool(-1);
    expect_close(beside, sums);
    for (int64_t c = 0; c < 8; ++c) EXPECT_EQ(beside[2 * c + 1], alone[2 * c + 1]);
  }
}

TEST_P(VoxelPool, MatchesOnSeveralThreads) {
  check_pooling(dtype(), 4000, 13, {6, 7, 5, true}, on_threads(7));
}

TEST(VoxelPoolErrors, LeaveTheOutputUntouched) {
  const Array coords(DType::kInt32, {1, 5, 3});
  const Array output(DType::kFloat32, {1, 2, 4, 4});
  expect_error<std::invalid_argument>(
      [&] { voxel_pool(coords, Array(DType::kFloat32, {1, 6, 2}), {4, 4, 1}, output); },
      "voxel_pool: features must have a row for each point of coords (1, 5, 3), got (1, 6, 2)");
  expect_error<std::invalid_argument>(
      [&] { voxel_pool(coords, Array(DType::kFloat32, {1, 5, 2}), {4, 4, -1}, output); },
      "voxel_pool: grid must have no negative size, got (4, 4, -1)");
  EXPECT_TRUE(output.untouched());
}

}  // namespace
}  // namespace voxops::test::voxel_pool_test
