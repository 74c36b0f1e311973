// The fuzzer's calls, on seeded bytes.
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <string>

#include "entry_points.h"

namespace voxops::fuzz {
namespace {

class Fuzz : public testing::TestWithParam<const EntryPoint*> {
 protected:
  Verdict try_next_call(Mode mode) {
    std::array<uint8_t, 200> bytes;
    for (uint8_t& byte : bytes) byte = random_();
    return try_call(*GetParam(), bytes, mode);
  }

 private:
  // By name, so that a new operator leaves the others' calls as they were.
  std::seed_seq seed_ = std::seed_seq(GetParam()->name.begin(), GetParam()->name.end());
  std::mt19937 random_{seed_};
};

INSTANTIATE_TEST_SUITE_P(, Fuzz, testing::ValuesIn(entry_points().begin(), entry_points().end()),
                         [](const auto& info) { return std::string(info.param->name); });

TEST_P(Fuzz, KeepsEveryPromise) {
  std::map<Outcome, int> times;
  for (int i = 0; i < 150; ++i) ++times[try_next_call(Mode::kQuick).outcome];
  EXPECT_GE(times[Outcome::kDone], 20);
  EXPECT_GE(times[Outcome::kRefused], 3);
}

// Slow, and meant for ThreadSanitizer: `./dev portability threads` runs it.
TEST_P(Fuzz, DISABLED_KeepsEveryPromiseOnSixteenThreads) {
  constexpr int kWanted = 20;
  int crowded = 0;
  for (int i = 0; i < 1000 && crowded < kWanted; ++i) {
    if (try_next_call(Mode::kCrowded).threads == kCrowd) ++crowded;
  }
  EXPECT_EQ(crowded, kWanted);
}

}  // namespace
}  // namespace voxops::fuzz
