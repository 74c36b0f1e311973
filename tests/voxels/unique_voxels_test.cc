#include "voxops/unique_voxels.h"

#include <algorithm>
#include <map>
#include <vector>

#include "fixture.h"

namespace voxops::test::unique_voxels_test {
namespace {

VOXOPS_KERNEL_SUITE(UniqueVoxels);

void check_unique(const Array& coords, const Context& context) {
  const int64_t count = coords.shape()[0], columns = coords.shape()[1];
  const std::vector<double> all = coords.values();
  std::map<std::vector<double>, std::vector<int64_t>> rows_of;
  for (int64_t row = 0; row < count; ++row) {
    const std::vector voxel(all.begin() + row * columns, all.begin() + (row + 1) * columns);
    if (std::ranges::all_of(voxel, [](double value) { return value >= 0; })) {
      rows_of[voxel].push_back(row);
    }
  }

  const Array voxels(DType::kInt64, coords.shape()), counts(DType::kInt64, {count});
  const Array inverse(DType::kInt64, {count}), total(DType::kInt64, {1});
  unique_voxels(coords, {voxels, counts, inverse, total}, context);
  ASSERT_EQ(total[0], rows_of.size());
  std::vector<double> numbers(count, -1);
  for (int64_t number = 0; const auto& [voxel, rows] : rows_of) {
    for (int64_t c = 0; c < columns; ++c) ASSERT_EQ(voxels[number * columns + c], voxel[c]);
    ASSERT_EQ(counts[number], rows.size());
    for (const int64_t row : rows) numbers[row] = static_cast<double>(number);
    ++number;
  }
  EXPECT_EQ(inverse.values(), numbers);
}

// The scales give few keys, many keys, and rows that need several.
TEST_P(UniqueVoxels, MatchesAMap) {
  if (dtype() != DType::kFloat32) GTEST_SKIP() << "coordinates are integers";
  for (const auto& [type, scale] :
       {std::pair(DType::kInt32, 1.0), std::pair(DType::kInt64, 100.0),
        std::pair(DType::kInt32, 0x1p28), std::pair(DType::kInt64, 0x1p60)}) {
    for (const int64_t columns : {0, 1, 3, 5}) {
      auto coords = Array::uniform(type, {300, columns}, -0.2, 3);
      for (int64_t i = 0; i < coords.size(); ++i) coords.set(i, coords[i] * scale);
      check_unique(coords.as(columns == 3 ? Layout::kBackwards : Layout::kContiguous),
                   on_threads(3));
    }
  }
}

TEST_P(UniqueVoxels, NoRowsOrOnlyDroppedOnesGiveNoVoxels) {
  check_unique(Array(DType::kInt64, {0, 3}), context);
  check_unique(Array::uniform(DType::kInt64, {5, 3}, -9, 0), context);
}

}  // namespace
}  // namespace voxops::test::unique_voxels_test
