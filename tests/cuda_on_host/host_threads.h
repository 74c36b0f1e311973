// A block of CUDA threads, played by fibers that take turns on the thread that launches.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>

struct Dimension {
  unsigned x = 0;
};

inline Dimension threadIdx;
inline Dimension blockIdx;
inline Dimension blockDim;
inline Dimension gridDim;

namespace voxops::test {

struct HostDevice {
  static inline bool wide_offsets = false;   // takes the paths meant for more than 2^30 elements
  static inline bool skip_barriers = false;  // to show that the harness notices
  static inline std::atomic<int64_t> float_atomics = 0;  // how many have run
};

// Runs `kernel` on every thread of each block in turn.
void run_grid(int blocks, int threads, const std::function<void()>& kernel, int shared_bytes = 0);

// The running grid's `shared_bytes`. They start as NaN.
void* shared_memory();

void wait_for_block();

// Waits for the warp, and returns each lane's word. Valid until this thread's next call.
const std::array<uint64_t, 32>& share_with_warp(uint64_t word);

}  // namespace voxops::test
