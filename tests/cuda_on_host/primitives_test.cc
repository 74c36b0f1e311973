// CUDA's primitives, where no operator's tests reach them.
#include <algorithm>
#include <vector>

#include "fixture.h"
#include "host_device.h"
#include "primitives/hash/cuda.h"

namespace voxops::test {
namespace {

VOXOPS_KERNEL_SUITE(CudaPrimitives);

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
