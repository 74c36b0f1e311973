// What kernels assume of the caches.
#pragma once

#include <cstdint>

namespace voxops::inline base {

inline constexpr int64_t kCacheLine = 64;

// Into L2, which can have several times as many misses in flight as L1.
template <class T>
[[gnu::always_inline]] inline void prefetch(const T* from, int64_t count = 1) {
  constexpr int64_t kStep = kCacheLine / sizeof(T);
  for (int64_t i = 0; i < count; i += kStep) __builtin_prefetch(from + i, 0, 2);
  asm volatile("");  // or GCC finds that a caller which only prefetches has no effect, and drops it
}

}  // namespace voxops::inline base
