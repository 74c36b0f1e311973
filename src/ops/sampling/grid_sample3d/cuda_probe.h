// Whether a grid is so smooth that a warp's reads of the volume, as it lies, already coalesce.
#pragma once

#include <array>
#include <cstdlib>

#include "ops/sampling/grid_sample3d/cuda_samples.h"

namespace voxops::ops::sampling::grid_sample3d {

// In place, a warp's load takes a cycle for each cache line that it touches. With more lines than
// this, a trilinear sample's eight loads outlast the copy's two extra passes over device memory.
// That is from an H100's bandwidths, and has not been measured.
inline constexpr int kMostLinesPerWarp = 4;
inline constexpr int64_t kLineBytes = 128;

// Each thread looks at one sample and the next, and the block counts the changes of cache line.
template <class R>
__global__ void count_lines(const __grid_constant__ Samples<R> samples, Divisor count,
                            std::array<int64_t, 3> byte_stride, bool* coalesces) {
  const auto line_of = [&](int64_t item) {
    const auto taps =
        samples.template locate<1>(item / samples.per_batch, item % samples.per_batch);
    int64_t offset = 0;
    for (int axis = 0; axis < 3; ++axis) {
      if (taps[axis].index[0] == kDropped) return int64_t{-1};
      offset += taps[axis].index[0] * byte_stride[axis];
    }
    return offset / kLineBytes;
  };
  constexpr int64_t kPrime = 2654435761;  // so that the samples keep in step with no axis
  const int64_t item = thread_in_block() * kPrime % count;
  const int changes = __syncthreads_count(line_of(item) != line_of((item + 1) % count));
  if (thread_in_block() == 0) *coalesces = changes <= kMostLinesPerWarp * (kBlock / kWarp);
}

// `coalesces` is in device memory.
inline void probe_coalescing(const ConstView& volume, const ConstView& grid, Sampling sampling,
                             bool* coalesces, const Context& context) {
  auto byte_stride = spatial_strides<int64_t>(volume);
  for (int64_t& stride : byte_stride) stride = std::abs(stride) * size_of(volume.dtype);
  with_real_type(volume.dtype, [&]<class R>(R) {
    const Samples<R> samples(grid, spatial(volume.shape), sampling);
    launch(context, count_lines<R>, 1, samples, Divisor(samples.count()), byte_stride, coalesces);
  });
}

}  // namespace voxops::ops::sampling::grid_sample3d
