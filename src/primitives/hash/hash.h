// The hash function of both tables.
#pragma once

#include <cstdint>

namespace voxops::primitives::hash {

// Fibonacci hashing, into [0, 2^bits). `bits` is at least 1.
constexpr int64_t home_of(int64_t key, int bits) {
  return static_cast<int64_t>(static_cast<uint64_t>(key) * 0x9E3779B97F4A7C15 >> (64 - bits));
}

}  // namespace voxops::primitives::hash
