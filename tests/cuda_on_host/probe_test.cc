// Sampling reads a volume in place only where a warp's reads of it coalesce.
#include "base/scratch.h"
#include "fixture.h"
#include "host_device.h"
#include "ops/sampling/grid_sample3d/cuda_probe.h"

namespace voxops::test::probe_test {
namespace {

constexpr int64_t kSide = 64;

bool coalesces(const Array& grid) {
  const Context context = select_backend("cuda");
  const Array volume(DType::kFloat32, {1, 1, 2, kSide, kSide});
  const Scratch<bool> verdict(context, 1);
  ops::sampling::grid_sample3d::probe_coalescing(volume, grid, {}, verdict.data(), context);
  bool result = false;
  run_on_device("read", context, [&] { result = verdict[0]; });
  return result;
}

// Each row of the grid runs through the volume along `axis`.
Array rows_along(int axis) {
  auto grid = Array::uniform(DType::kFloat32, {1, 1, kSide, kSide, 3}, 0.1, 0.2);
  for (int64_t i = 0; i < kSide * kSide; ++i) {
    const int64_t row = i / kSide, column = i % kSide;
    grid.set(3 * i + axis, (2.0 * column + 1) / kSide - 1);
    grid.set(3 * i + 1 - axis, (2.0 * row + 1) / kSide - 1);
  }
  return grid;
}

TEST(CudaProbe, TellsSmoothGridsFromTransposedAndScatteredOnes) {
  EXPECT_TRUE(coalesces(rows_along(0)));
  EXPECT_FALSE(coalesces(rows_along(1)));
  EXPECT_FALSE(coalesces(Array::uniform(DType::kFloat32, {1, 1, kSide, kSide, 3}, -1, 1)));
}

}  // namespace
}  // namespace voxops::test::probe_test
