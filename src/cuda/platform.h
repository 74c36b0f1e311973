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

// Several times what a GPU holds at once, yet few enough to be quick if they have nothing to do.
inline constexpr int64_t kMaxBlocks = 1 << 14;

// A job that can be sorted in parts takes this many entries at a time, which bounds its scratch.
inline constexpr int64_t kSortedAtOnce = 1 << 24;

// About four for each multiprocessor of a large GPU. Work is not bundled into fewer blocks than
// this.
inline constexpr int64_t kBlocksToFill = 512;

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
                  int shared_bytes, const Arguments&... arguments) {
  kernel<<<blocks, threads, shared_bytes, stream_of(context)>>>(arguments...);
  check(cudaGetLastError());
}

// Lets a kernel ask for all the shared memory that its own variables leave, and returns the bytes.
template <class Kernel>
int allow_all_shared(Kernel* kernel) {
  int device = 0, per_block = 0;
  cudaFuncAttributes attributes;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  check(cudaFuncGetAttributes(&attributes, kernel));
  const int bytes = per_block - static_cast<int>(attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  return bytes;
}

// The shared memory that the launch asked for.
template <class T>
__device__ T* dynamic_shared() {
  extern __shared__ __align__(32) unsigned char dynamic_bytes[];
  return reinterpret_cast<T*>(dynamic_bytes);
}

// The whole warp calls it.
__device__ inline unsigned max_in_warp(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(~0U, value);
#else
  for (int distance = 16; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(~0U, value, distance));
  }
  return value;
#endif
}

inline void clear_bytes(const Context& context, void* data, int64_t bytes) {
  check(cudaMemsetAsync(data, 0, bytes, stream_of(context)));
}

// Stable, on the low `bits` of the keys. Defined for uint32_t and uint64_t.
template <class Key>
void sort_pairs(const Context& context, const Key* keys, const Key* values, int64_t count, int bits,
                Key* sorted_keys, Key* sorted_values);

// In place.
void inclusive_sum(const Context& context, uint32_t* values, int64_t count);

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
