// The copies that CUDA's kernels stand on, in tiles and element by element.
#include "cuda/copy.h"

#include <utility>
#include <vector>

#include "fixture.h"

namespace voxops::test::copy_test {
namespace {

VOXOPS_KERNEL_SUITE(CudaCopy);

void check_copy(std::pair<DType, DType> types, const Dims& shape, int64_t spare_columns,
                const Context& context) {
  const auto [from_type, to_type] = types;
  const auto from = Array::uniform(from_type, shape, -99, 99);
  const int64_t columns = shape[1] + spare_columns, rows = shape[2];
  Array expected(to_type, {shape[0], columns, rows});
  for (int64_t i = 0; i < expected.size(); ++i) {
    const int64_t batch = i / rows / columns, column = i / rows % columns;
    expected.set(i, column < shape[1] ? from[(batch * shape[1] + column) * rows + i % rows] : 0);
  }
  for (const Layout source : kLayouts) {
    for (const Layout target : kLayouts) {
      const Array to(to_type, expected.shape(), target);
      cuda::copy_table({from.as(source), 1}, {to, 1}, context);
      expect_same(to, expected);
    }
  }
}

// Tiles are 64 by 64. These are whole and packed, ragged, padded, and too thin for a tile.
TEST_P(CudaCopy, MovesBetweenAnyLayouts) {
  if (!context.cuda || context.deterministic) GTEST_SKIP() << "there is one way to copy";
  const std::pair same{dtype(), dtype()};
  check_copy(same, {2, 16, 64}, 0, context);
  check_copy(same, {1, 67, 70}, 0, context);
  check_copy(same, {2, 13, 24}, 3, context);
  check_copy(same, {2, 3, 50}, 1, context);
}

TEST_P(CudaCopy, WidensAndRoundsHalfTypes) {
  if (!context.cuda || context.deterministic || !is_half(dtype())) GTEST_SKIP() << "nothing to do";
  for (const Dims& shape : {Dims{2, 16, 24}, Dims{1, 9, 67}}) {
    check_copy({dtype(), DType::kFloat32}, shape, 0, context);
    check_copy({DType::kFloat32, dtype()}, shape, 0, context);
  }
}

}  // namespace
}  // namespace voxops::test::copy_test
