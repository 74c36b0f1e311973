// Everything that kernels take from CUDA's libraries. The tests put another file of this name
// first on the include path, and so run the same kernels on host threads.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string>

#include "voxops/context.h"

namespace voxops::cuda {

inline constexpr int64_t kMaxBlocks = 1 << 20;

// A job that can be sorted in parts takes this many entries at a time, which bounds its scratch.
inline constexpr int64_t kSortedAtOnce = 1 << 24;

inline bool fits_32_bits(int64_t value) { return value < std::numeric_limits<int32_t>::max() / 2; }

inline cudaStream_t stream_of(const Context& context) {
  return static_cast<cudaStream_t>(context.cuda->stream);
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("voxops: CUDA error: ") + cudaGetErrorString(status));
  }
}

template <class... Parameters, class... Arguments>
void start_kernel(const Context& context, void (*kernel)(Parameters...), int blocks, int threads,
                  const Arguments&... arguments) {
  kernel<<<blocks, threads, 0, stream_of(context)>>>(arguments...);
  check(cudaGetLastError());
}

inline void clear_bytes(const Context& context, void* data, int64_t bytes) {
  check(cudaMemsetAsync(data, 0, bytes, stream_of(context)));
}

// Stable, on the low `bits` of the keys. Defined for uint32_t and uint64_t.
template <class Key>
void sort_pairs(const Context& context, const Key* keys, const Key* values, int64_t count, int bits,
                Key* sorted_keys, Key* sorted_values);

// For an address that another thread may be writing too. One of the values stays.
template <class T>
__device__ void store_relaxed(T* address, T value) {
  *address = value;
}

template <class Half>
__device__ float half_to_float(Half value) {
  return static_cast<float>(value);
}

template <class Half>
__device__ Half float_to_half(float value) {
  return static_cast<Half>(value);
}

}  // namespace voxops::cuda
