// The harness notices the faults that it is there for, planted in a real kernel.
#include <array>
#include <cstdlib>

#include "cuda/copy.h"
#include "cuda/launch.h"
#include "fixture.h"
#include "host_threads.h"

namespace voxops::test {
namespace {

void transpose(int64_t rows_too_many) {
  const auto from = Array::uniform(DType::kFloat32, {1, 20, 50}, 0, 1);
  const Array to(DType::kFloat32, {1, 20, 50 + rows_too_many}, Layout::kChannelsLast);
  ConstView source = from;
  source.shape[2] += rows_too_many;
  cuda::copy_table({source, 1}, {to, 1}, select_backend("cuda"));
  std::quick_exit(0);
}

class HarnessDeathTest : public testing::Test {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(HarnessDeathTest, LetsASoundKernelLive) {
  EXPECT_EXIT(transpose(0), testing::ExitedWithCode(0), "");
}

TEST_F(HarnessDeathTest, CatchesABarrierThatSomeThreadsMiss) {
  const auto kernel = [] {
    if (threadIdx.x > 0) wait_for_block();
  };
  EXPECT_DEATH(run_grid(1, cuda::kBlock, kernel), "deadlock");
}

#ifdef VOXOPS_UNDER_TSAN
TEST_F(HarnessDeathTest, CatchesARemovedBarrier) {
  EXPECT_DEATH((HostDevice::skip_barriers = true, transpose(0)), "data race");
}
#else
TEST_F(HarnessDeathTest, CatchesAnOffByOne) { EXPECT_DEATH(transpose(1), "heap-buffer-overflow"); }

TEST_F(HarnessDeathTest, KnowsALocalArraysBoundsAfterABarrier) {
  const auto kernel = [] {
    std::array<int, 3> local{};
    volatile int* volatile unknown = local.data();
    wait_for_block();
    unknown[threadIdx.x == 1 ? local.size() : 0] = 1;
  };
  EXPECT_DEATH(run_grid(1, cuda::kBlock, kernel), "stack-buffer-overflow");
}
#endif

}  // namespace
}  // namespace voxops::test

#ifdef VOXOPS_UNDER_TSAN
// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's own hook
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "halt_on_error=1";
}
#endif
