// Warp-level stream compaction, so that costly work on a few items still runs on full warps.
#pragma once

#include <array>

#include "cuda/launch.h"

namespace voxops::cuda {

// Calls `visit(i)` for each i below `count` for which `passes(i)`, 32 at a time and in a fixed
// order. Lane `i % 32` tests i, and any lane may visit it. The whole warp calls this, in a block of
// kBlock threads.
template <class Index, class Test, class Visit>
__device__ __forceinline__ void for_each_passing(Index count, const Test& passes,
                                                 const Visit& visit) {
  __shared__ std::array<std::array<Index, size_t{2} * kWarp>, kWarpsPerBlock> stacks;
  auto& stack = stacks[warp_in_block()];
  const int lane = lane_in_warp();
  int waiting = 0;
  for (Index next = 0; next < count || waiting > 0;) {
    for (; next < count && waiting < kWarp; next += kWarp) {
      const bool passed = next + lane < count && passes(next + lane);
      const unsigned lanes = __ballot_sync(kWholeWarp, passed);
      if (passed) stack[waiting + __popc(lanes & ((1U << lane) - 1))] = next + lane;
      waiting += __popc(lanes);
    }
    __syncwarp();
    if (lane < waiting) visit(stack[waiting - 1 - lane]);
    waiting = waiting > kWarp ? waiting - kWarp : 0;
    __syncwarp();
  }
}

}  // namespace voxops::cuda
