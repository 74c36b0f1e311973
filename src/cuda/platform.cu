#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "base/scratch.h"
#include "cuda/device.h"
#include "cuda/platform.h"

namespace voxops::cuda {

namespace {

__global__ void probe() {}

// With its own plus, CUB picks a policy for sm_90 that spills registers.
struct Add {
  __device__ uint32_t operator()(uint32_t a, uint32_t b) const { return a + b; }
};

template <class Algorithm>
void with_workspace(const Context& context, const Algorithm& algorithm) {
  size_t bytes = 0;
  check(algorithm(nullptr, bytes));  // only sets `bytes`
  check(algorithm(Scratch<std::byte>(context, static_cast<int64_t>(bytes)).data(), bytes));
}

}  // namespace

void select_device(int index) { check(cudaSetDevice(index)); }

const char* find_obstacle(int index) {
  cudaFuncAttributes attributes;
  cudaError_t status = cudaSetDevice(index);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, probe);
  cudaGetLastError();  // clears the error, or the next launch would report it
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

template <class Key>
void sort_pairs(const Context& context, const Key* keys, const Key* values, int64_t count, int bits,
                Key* sorted_keys, Key* sorted_values) {
  with_workspace(context, [&](void* workspace, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, sorted_keys, values,
                                           sorted_values, static_cast<Key>(count), 0, bits,
                                           stream_of(context));
  });
}

void inclusive_sum(const Context& context, uint32_t* values, int64_t count) {
  with_workspace(context, [&](void* workspace, size_t& bytes) {
    return cub::DeviceScan::InclusiveScan(workspace, bytes, values, Add(), count,
                                          stream_of(context));
  });
}

template void sort_pairs(const Context&, const uint32_t*, const uint32_t*, int64_t, int, uint32_t*,
                         uint32_t*);
template void sort_pairs(const Context&, const uint64_t*, const uint64_t*, int64_t, int, uint64_t*,
                         uint64_t*);

}  // namespace voxops::cuda
