// The CPU's primitives, where no operator's tests reach them.
#include <map>
#include <random>
#include <vector>

#include "cpu/table_io.h"
#include "fixture.h"
#include "primitives/hash/cpu-inl.h"
#include "primitives/segment_reduce/cpu.h"
#include "segments.h"

namespace voxops::test::primitives_test {
namespace {

using primitives::segment_reduce::CpuSegmentReduce;

VOXOPS_KERNEL_SUITE(SegmentReduce);

CpuSegmentReduce sort_rows(const SegmentCase& c, const Context& context) {
  const auto find = [&](int64_t batch, Range rows, int64_t* to) {
    cpu::read_indices(ConstTable(c.segments), batch, rows, to);
  };
  return {{c.batches, SegmentCase::kRows, SegmentCase::kSegments, c.columns}, find, context};
}

TEST_P(SegmentReduce, MatchesPlainLoops) {
  if (context.cuda) GTEST_SKIP() << "CUDA's has its own test";
  const Context threads = on_threads(3);
  for (const int64_t columns : {1, 3, 8, 21, 131}) {
    const SegmentCase finite(dtype(), 2, columns, false), wild(dtype(), 2, columns, true);
    sort_rows(finite, threads).mean({{finite.rows, 1}, threads}, {finite.results, 1});
    finite.expect_means();
    for (const SegmentCase* c : {&finite, &wild}) {
      for (const Extremum which : {Extremum::kMin, Extremum::kMax}) {
        sort_rows(*c, threads)
            .extremum(which, {{c->rows, 1}, threads}, {c->results, 1}, c->winner_data());
        c->expect_extrema(which);
      }
    }
  }
}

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
