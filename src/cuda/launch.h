// How kernels are started, and how their threads share out a job of any size.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/range.h"
#include "cuda/platform.h"

namespace voxops::cuda {

inline constexpr int kWarp = 32;
inline constexpr int kBlock = 128;
inline constexpr int kWarpsPerBlock = kBlock / kWarp;
inline constexpr int kWidestBlock = 1024;
inline constexpr unsigned kWholeWarp = 0xFFFFFFFF;

// A thread issues this many loads before it waits for the first.
inline constexpr int kInFlight = 4;

// As `launch`, with `shared_bytes` for each block at `dynamic_shared`.
template <int kThreads, class Kernel, class... Arguments>
void launch_with_shared(const Context& context, Kernel* kernel, int64_t tasks, int shared_bytes,
                        const Arguments&... arguments) {
  if (tasks == 0) return;
  start_kernel(context, kernel, static_cast<int>(std::min(tasks, kMaxBlocks)), kThreads,
               shared_bytes, arguments...);
}

// The kernel takes its tasks, a block's worth of work each, with `for_each_task`.
template <int kThreads = kBlock, class Kernel, class... Arguments>
void launch(const Context& context, Kernel* kernel, int64_t tasks, const Arguments&... arguments) {
  launch_with_shared<kThreads>(context, kernel, tasks, 0, arguments...);
}

// The block's threads go through this together, so `body` may synchronise them.
template <class Body>
__device__ __forceinline__ void for_each_task(int64_t tasks, const Body& body) {
  // It mostly runs once. For newer GPUs nvcc would unroll it, and divide to count its turns.
#pragma unroll 1
  for (int64_t task = blockIdx.x; task < tasks; task += gridDim.x) body(task);
}

__device__ __forceinline__ int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int lane_in_warp() { return static_cast<int>(threadIdx.x % kWarp); }
__device__ __forceinline__ int warp_in_block() { return static_cast<int>(threadIdx.x / kWarp); }

// The whole warp calls this. The sum over this lane and those before it.
template <class T>
__device__ __forceinline__ T sum_up_to_lane(T value) {
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const T before = __shfl_up_sync(kWholeWarp, value, distance);
    if (lane_in_warp() >= distance) value += before;
  }
  return value;
}

constexpr int64_t blocks_for(int64_t items) { return ceil_div(items, kBlock); }

// A thread to each item, in a kernel launched with `blocks_for(items)`. It must not synchronise.
template <class Body>
__device__ __forceinline__ void for_each_item(int64_t items, const Body& body) {
  for_each_task(blocks_for(items), [&](int64_t task) {
    const int64_t item = task * kBlock + thread_in_block();
    if (item < items) body(item);
  });
}

// The same launch, with the block together: `body(first, count)` takes up to kBlock items.
template <class Body>
__device__ __forceinline__ void for_each_tile(int64_t items, const Body& body) {
  for_each_task(blocks_for(items), [&](int64_t task) {
    const int64_t first = task * kBlock;
    body(first, static_cast<int>(items - first < kBlock ? items - first : kBlock));
  });
}

// Sub-warp groups: a power of two of adjacent lanes that share one item, such as a row's channels.
class LaneGroups {
 public:
  // Enough lanes for `parts`, up to a warp.
  explicit LaneGroups(int64_t parts)
      : shift_(std::bit_width(static_cast<unsigned>(std::clamp<int64_t>(parts, 1, kWarp) - 1))) {}

  constexpr int lanes() const { return 1 << shift_; }
  constexpr int per_block() const { return kBlock >> shift_; }
  constexpr int64_t tasks(int64_t items) const {
    return (items + per_block() - 1) >> (kBlockShift - shift_);
  }

  __device__ int lane() const { return thread_in_block() & (lanes() - 1); }
  // How many of `parts` are this lane's, if the lanes take them in turn.
  template <class Count>
  __device__ Count share_of(Count parts) const {
    return (parts + (lanes() - 1 - lane())) >> shift_;
  }
  __device__ int group() const { return thread_in_block() >> shift_; }

  // Calls `body(item)` on each of the item's lanes. It must not synchronise.
  template <class Body>
  __device__ __forceinline__ void for_each(int64_t items, const Body& body) const {
    for_each_task(tasks(items), [&](int64_t task) {
      const int64_t item = task * per_block() + group();
      if (item < items) body(item);
    });
  }

  // Calls `body(item, is_own)` on whole warps, which may shuffle. A spare group gets the last item.
  template <class Body>
  __device__ __forceinline__ void for_each_in_step(int64_t items, const Body& body) const {
    for_each_task(tasks(items), [&](int64_t task) {
      const int64_t item = task * per_block() + group();
      body(item < items ? item : items - 1, item < items);
    });
  }

  // The whole warp calls this, and each lane gets its group's total.
  template <class T>
  __device__ __forceinline__ T sum(T value) const {
    for (int distance = lanes() / 2; distance > 0; distance /= 2) {
      value += __shfl_xor_sync(kWholeWarp, value, distance);
    }
    return value;
  }

 private:
  static constexpr int kBlockShift = std::countr_zero(unsigned{kBlock});
  int shift_;
};

}  // namespace voxops::cuda
