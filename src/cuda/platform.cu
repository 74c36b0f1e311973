#include <cub/device/device_radix_sort.cuh>

#include "base/scratch.h"
#include "cuda/device.h"
#include "cuda/platform.h"

namespace voxops::cuda {

namespace {

__global__ void probe() {}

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
  size_t bytes = 0;
  const auto sort = [&](void* workspace) {
    check(cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, sorted_keys, values,
                                          sorted_values, static_cast<Key>(count), 0, bits,
                                          stream_of(context)));
  };
  sort(nullptr);  // only sets `bytes`
  sort(Scratch<std::byte>(context, static_cast<int64_t>(bytes)).data());
}

template void sort_pairs(const Context&, const uint32_t*, const uint32_t*, int64_t, int, uint32_t*,
                         uint32_t*);
template void sort_pairs(const Context&, const uint64_t*, const uint64_t*, int64_t, int, uint64_t*,
                         uint64_t*);

}  // namespace voxops::cuda
