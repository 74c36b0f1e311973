// CUDA's primitives, where no operator's tests reach them.
#include <algorithm>
#include <vector>

#include "fixture.h"
#include "host_device.h"
#include "primitives/hash/cuda.h"
#include "primitives/segment_reduce/cuda.h"
#include "segments.h"

namespace voxops::test {
namespace {

using primitives::segment_reduce::CudaSegmentReduce;
using primitives::segment_reduce::SegmentByIndex;

VOXOPS_KERNEL_SUITE(CudaPrimitives);

CudaSegmentReduce sort_rows(const SegmentCase& c, const Context& context) {
  const SegmentByIndex segment_of{ConstTable(c.segments), Divisor(SegmentCase::kRows),
                                  SegmentCase::kSegments};
  return {SegmentCase::kRows, SegmentCase::kSegments, segment_of, context};
}

TEST_P(CudaPrimitives, SegmentReduceMatchesPlainLoops) {
  if (!context.cuda) GTEST_SKIP() << "the CPU's has its own test";
  for (const int64_t columns : {1, 3, 37}) {
    const SegmentCase finite(dtype(), 1, columns, false), wild(dtype(), 1, columns, true);
    sort_rows(finite, context).mean({finite.rows, 1}, {finite.results, 1});
    finite.expect_means();
    for (const SegmentCase* c : {&finite, &wild}) {
      for (const Extremum which : {Extremum::kMin, Extremum::kMax}) {
        sort_rows(*c, context).extremum(which, {c->rows, 1}, {c->results, 1}, c->winner_data());
        c->expect_extrema(which);
      }
    }
  }
}

TEST_P(CudaPrimitives, HashTableFindsEachKeysLowestIndex) {
  if (!context.cuda || dtype() != DType::kFloat32) GTEST_SKIP() << "keys have one type";
  constexpr int64_t kSpacing = int64_t{1} << 40;
  for (const int64_t count : {0, 1, 700}) {
    std::vector<int64_t> keys;
    for (const double step : Array::uniform(DType::kInt32, {count}, -3, 400).values()) {
      keys.push_back(static_cast<int64_t>(step) * kSpacing);
    }
    const primitives::hash::CudaHashTable table(keys.data(), count, context);
    run_on_device("lookup", context, [&] {
      EXPECT_EQ(table.on_device().find(-1), -1);
      for (int64_t key = -3 * kSpacing; key < 410 * kSpacing; key += kSpacing) {
        const int64_t first = std::ranges::find(keys, key) - keys.begin();
        EXPECT_EQ(table.on_device().find(key), key < 0 || first == count ? -1 : first);
      }
    });
  }
}

}  // namespace
}  // namespace voxops::test
