// Counts the work of searches, so that tests can bound it without a clock.
#pragma once

#include <atomic>
#include <cstdint>

namespace voxops::cpu {

// Only tests point it at a total, between calls.
inline std::atomic<int64_t>* counted_work = nullptr;

// A step is one vector test of a node, a leaf or a few pairs. Call it for a task, not for a step.
inline void count_work(int64_t steps) {
  if (counted_work != nullptr) counted_work->fetch_add(steps, std::memory_order_relaxed);
}

}  // namespace voxops::cpu
