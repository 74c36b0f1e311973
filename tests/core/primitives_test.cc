// The CPU's primitives, where no operator's tests reach them.
#include <map>
#include <random>
#include <vector>

#include "base/scratch.h"
#include "fixture.h"
#include "primitives/hash/cpu-inl.h"

namespace voxops::test::primitives_test {
namespace {

// On the baseline instruction set. The tests of `voxelize` reach the others.
TEST(HashTable, CountsLikeAMap) {
  namespace hn = hwy::HWY_NAMESPACE;
  using Counts = primitives::hash::HWY_NAMESPACE::HashTable<int64_t>;
  constexpr int64_t kKeys = 500, kSpacing = int64_t{1} << 40;
  const int64_t size = Counts::buckets_for(kKeys);
  const Scratch<Counts::Bucket> buckets({}, size);
  const Counts table(buckets.data(), size);
  const auto add_one = [](auto values, auto own) {
    return values - hn::VecFromMask(Counts::D(), own);
  };

  std::map<int64_t, int64_t> expected;
  std::mt19937 random(kKeys);  // NOLINT(bugprone-random-generator-seed): tests must repeat
  for (int i = 0; i < 1000; ++i) {
    const int64_t key = static_cast<int64_t>(random() % kKeys) * kSpacing;
    ASSERT_EQ(table.probe(key).upsert(0, add_one), expected[key]++);
  }
  for (int64_t key = 0; key < kKeys * kSpacing; key += kSpacing) {
    const auto probe = table.probe(key);
    EXPECT_EQ(probe.found() ? probe.value() : 0, expected[key]);
  }
}

}  // namespace
}  // namespace voxops::test::primitives_test
