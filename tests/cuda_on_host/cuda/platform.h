// Stands in for src/cuda/platform.h, so that the same .cu files compile as C++ and run on
// host threads. Blocks run one after another: this says nothing of speed, or of races between them.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "host_device.h"
#include "host_threads.h"
#include "voxops/context.h"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own names
#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(threads, ...) VOXOPS_LAUNCH_BOUNDS(threads)
#define __shared__ static

inline void __syncthreads() { voxops::test::wait_for_block(); }
inline void __syncwarp() { voxops::test::share_with_warp(0); }
inline int __popc(unsigned bits) { return std::popcount(bits); }
inline int __popcll(uint64_t bits) { return std::popcount(bits); }
inline int __ffs(int bits) {
  return bits == 0 ? 0 : std::countr_zero(static_cast<unsigned>(bits)) + 1;
}

inline unsigned __ballot_sync(unsigned /*whole_warp*/, bool vote) {
  const auto& votes = voxops::test::share_with_warp(vote ? 1 : 0);
  unsigned ballot = 0;
  for (size_t lane = 0; lane < votes.size(); ++lane) ballot |= votes[lane] << lane;
  return ballot;
}

inline int __syncthreads_count(bool vote) {
  static std::array<bool, 1024> votes;
  votes[threadIdx.x] = vote;
  __syncthreads();
  const auto count = std::count(votes.begin(), votes.begin() + blockDim.x, true);
  __syncthreads();
  return static_cast<int>(count);
}

inline bool __any_sync(unsigned whole_warp, bool vote) {
  return __ballot_sync(whole_warp, vote) != 0;
}

template <class T>
T __shfl_sync(unsigned /*whole_warp*/, T value, unsigned lane) {
  uint64_t word = 0;
  std::memcpy(&word, &value, sizeof(T));
  const auto& words = voxops::test::share_with_warp(word);
  std::memcpy(&value, &words[lane % words.size()], sizeof(T));
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned whole_warp, T value, int distance) {
  return __shfl_sync(whole_warp, value, threadIdx.x ^ distance);
}

template <class T>
T __shfl_up_sync(unsigned whole_warp, T value, unsigned distance) {
  return __shfl_sync(whole_warp, value, threadIdx.x - (threadIdx.x % 32 < distance ? 0 : distance));
}
// NOLINTEND(bugprone-reserved-identifier)

// Relaxed, as CUDA's is, so that it hides no race.
template <class T>
void atomicAdd(T* address, T value) {
  if constexpr (!std::is_integral_v<T>) {
    voxops::test::HostDevice::float_atomics.fetch_add(1, std::memory_order_relaxed);
  }
  std::atomic_ref(*address).fetch_add(value, std::memory_order_relaxed);
}

template <class T>
void atomicOr(T* address, T value) {
  std::atomic_ref(*address).fetch_or(value, std::memory_order_relaxed);
}

template <class T>
T atomicCAS(T* address, T expected, T value) {
  std::atomic_ref(*address).compare_exchange_strong(expected, value, std::memory_order_relaxed);
  return expected;
}

template <class T>
void atomicMin(T* address, T value) {
  const std::atomic_ref target(*address);
  for (T held = target.load(std::memory_order_relaxed);
       value < held && !target.compare_exchange_weak(held, value, std::memory_order_relaxed);) {
  }
}

namespace voxops::cuda {

// Small, so that a block takes several tasks, and a job several parts.
inline constexpr int64_t kMaxBlocks = 2;
inline constexpr int64_t kSortedAtOnce = 1 << 11;
inline constexpr int64_t kBlocksToFill = 2;

inline bool fits_32_bits(int64_t value) {
  return !test::HostDevice::wide_offsets && value < std::numeric_limits<int32_t>::max() / 2;
}

template <class... Parameters, class... Arguments>
void start_kernel(const Context& context, void (*kernel)(Parameters...), int blocks, int threads,
                  int shared_bytes, const Arguments&... arguments) {
  test::check_launch(reinterpret_cast<const void*>(kernel), blocks, threads);
  const std::function<void()> bound = [=] { kernel(arguments...); };
  test::run_on_device("launch", context,
                      [=] { test::run_grid(blocks, threads, bound, shared_bytes); });
}

inline void clear_bytes(const Context& context, void* data, int64_t bytes) {
  test::run_on_device("memset", context, [=] { std::memset(data, 0, bytes); });
}

// Small, so that little data overflows it.
template <class Kernel>
int allow_all_shared(Kernel* /*kernel*/) {
  return 1 << 15;
}

template <class T>
T* dynamic_shared() {
  return static_cast<T*>(test::shared_memory());
}

inline unsigned max_in_warp(unsigned value) {
  return std::ranges::max(test::share_with_warp(value));
}

template <class Key>
void sort_pairs(const Context& context, const Key* keys, const Key* values, int64_t count, int bits,
                Key* sorted_keys, Key* sorted_values) {
  test::run_on_device("sort", context, [=] {
    std::vector<int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    const uint64_t mask = ~uint64_t{0} >> (64 - bits);
    std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(keys[i] & mask, i); });
    for (int64_t i = 0; i < count; ++i) {
      sorted_keys[i] = keys[order[i]];
      sorted_values[i] = values[order[i]];
    }
  });
}

inline void inclusive_sum(const Context& context, uint32_t* values, int64_t count) {
  test::run_on_device("scan", context, [=] { std::partial_sum(values, values + count, values); });
}

template <class T>
void store_relaxed(T* address, T value) {
  std::atomic_ref(*address).store(value, std::memory_order_relaxed);
}

// Highway's portable float16 conversions have no infinity or NaN.
inline float half_to_float(Float16 value) {
  const uint32_t bits = std::bit_cast<uint16_t>(value);
  if ((bits & 0x7C00) != 0x7C00) return hwy::F32FromF16(value);
  return std::bit_cast<float>((bits & 0x8000) << 16 | 0x7F800000 | (bits & 0x3FF) << 13);
}

inline float half_to_float(BFloat16 value) { return hwy::F32FromBF16(value); }

template <class Half>
Half float_to_half(float value) {
  if constexpr (std::is_same_v<Half, Float16>) {
    if (std::abs(value) < 65520) return hwy::F16FromF32(value);
    const uint16_t bits = std::isnan(value) ? 0x7E00 : value > 0 ? 0x7C00 : 0xFC00;
    return std::bit_cast<Float16>(bits);
  } else {
    return hwy::BF16FromF32(value);
  }
}

}  // namespace voxops::cuda
