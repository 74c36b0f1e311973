// The harness notices the faults that it is there for, planted in a real kernel.
#include <array>
#include <cstdlib>
#include <numeric>

#include "base/scratch.h"
#include "cuda/copy.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "fixture.h"
#include "host_memory.h"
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

// Sums a value of each warp, with room for those of kWarps.
template <int kWarps>
__global__ void __launch_bounds__(cuda::kWidestBlock) count_warps(int* total) {
  __shared__ std::array<int, kWarps> ones;
  int* volatile slots = ones.data();
  if (threadIdx.x % cuda::kWarp == 0) slots[threadIdx.x / cuda::kWarp] = 1;
  __syncthreads();
  if (threadIdx.x == 0) *total = std::accumulate(slots, slots + blockDim.x / cuda::kWarp, 0);
}

template <int kWarps, int kThreads>
int counted_warps() {
  int total = 0;
  cuda::launch<kThreads>(select_backend("cuda"), count_warps<kWarps>, 1, &total);
  return total;
}

__global__ void idle() {}

void start(void (*kernel)(), int blocks, int threads) {
  cuda::start_kernel(select_backend("cuda"), kernel, blocks, threads, 0);
}

TEST(Harness, RunsBlocksOfEachSizeInTurn) {
  EXPECT_EQ((counted_warps<32, 1024>()), 32);
  EXPECT_EQ((counted_warps<16, 512>()), 16);
  EXPECT_EQ((counted_warps<32, 32>()), 1);
  EXPECT_EQ((counted_warps<32, 1024>()), 32);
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

TEST_F(HarnessDeathTest, RefusesGridsThatNoGpuRuns) {
  EXPECT_DEATH(start(idle, 0, cuda::kBlock), "the grid is empty");
  EXPECT_DEATH(start(idle, 1, 2 * cuda::kWidestBlock), "no GPU has blocks so large");
}

#ifdef VOXOPS_SEES_LAUNCH_BOUNDS
__global__ void __launch_bounds__(512) idle_in_bounds() {}

TEST_F(HarnessDeathTest, RefusesABlockBeyondTheKernelsBounds) {
  start(idle_in_bounds, 1, 512);
  EXPECT_DEATH(start(idle_in_bounds, 1, 544), "needs larger __launch_bounds__");
  EXPECT_DEATH(start(idle, 1, 512), "needs larger __launch_bounds__");
}
#endif

#ifdef VOXOPS_UNDER_TSAN
TEST_F(HarnessDeathTest, CatchesARemovedBarrier) {
  EXPECT_DEATH((HostDevice::skip_barriers = true, transpose(0)), "data race");
}
#else
TEST_F(HarnessDeathTest, CatchesAnOffByOne) { EXPECT_DEATH(transpose(1), "heap-buffer-overflow"); }

TEST_F(HarnessDeathTest, CatchesAFaultOfTheWidestBlocksAlone) {
  EXPECT_DEATH((counted_warps<16, 1024>()), "global-buffer-overflow");
}

__global__ void read_pack(const float* from, float* to) {
  *to = cuda::load_pack<cuda::kPacked<float> >(from).values[0];
}

TEST_F(HarnessDeathTest, CatchesAMisalignedPack) {
  const Context context = select_backend("cuda");
  const Scratch<float> row(context, 16);
  cuda::launch(context, read_pack, 1, row.data() + 4, row.data());
  EXPECT_DEATH(cuda::launch(context, read_pack, 1, row.data() + 2, row.data()), "misaligned");
}

TEST_F(HarnessDeathTest, CatchesTheHostInScratch) {
  const Context context = select_backend("cuda");
  const Scratch<int> count(context, 1);
  EXPECT_DEATH(count[0] = 0, "use-after-poison");
  cuda::launch(context, count_warps<32>, 1, count.data());
  EXPECT_DEATH(std::quick_exit(count[0]), "use-after-poison");
}

TEST_F(HarnessDeathTest, CatchesAKernelInItsLaunchersStack) {
  const auto* frame = static_cast<volatile char*>(__builtin_frame_address(0));
  const auto launch = [frame] { run_grid(1, cuda::kWarp, [frame] { std::quick_exit(*frame); }); };
  EXPECT_DEATH(run_without_host_memory(launch), "use-after-poison");
}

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
