// The grid as CUDA kernels see it: tiles of samples, and each sample's taps.
#pragma once

#include <array>
#include <cstdint>

#include "base/divisor.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "ops/sampling/grid_sample3d/geometry.h"
#include "primitives/taps/axis-inl.h"

namespace voxops::ops::sampling::grid_sample3d {

using namespace primitives::taps::HWY_NAMESPACE;

template <class R, int K>
using Taps = std::array<LaneTaps<R, K>, 3>;

template <class R>
struct Samples {
  // As many samples as shared memory can hold the taps of.
  static constexpr int kTile = sizeof(R) == 4 ? kBlock : kBlock / 2;

  Samples(const ConstView& grid, const Xyz& size, Sampling sampling)
      : table(grid, 4),
        per_batch(table.rows()),
        tiles_per_batch(ceil_div(table.rows(), kTile)),
        axes{Axis<R>(size[0], sampling), Axis<R>(size[1], sampling), Axis<R>(size[2], sampling)} {}

  constexpr int64_t count() const { return table.batches() * table.rows(); }
  constexpr int64_t tile_count() const { return table.batches() * tiles_per_batch.value(); }

  template <int K>
  __device__ __forceinline__ Taps<R, K> locate(int64_t batch, int64_t sample) const {
    const Row row(table, batch, sample);
    Taps<R, K> taps;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      axes[axis].with_padding([&]<Padding kPadding>() {
        taps[axis] = axes[axis].template taps_of<kPadding, K>(row.template read<R>(axis));
      });
    }
    return taps;
  }

  // Calls `body(batch, samples, taps)` on the whole block for each tile, with the taps of its
  // samples, each located by one thread, in shared memory.
  template <int K, class Body>
  __device__ __forceinline__ void for_each_tile(const Body& body) const {
    __shared__ std::array<Taps<R, K>, kTile> taps;
    for_each_task(tile_count(), [&](int64_t task) {
      const int64_t batch = task / tiles_per_batch;
      const Range samples = Pieces{table.rows(), kTile}[task % tiles_per_batch];
      const int own = thread_in_block();
      if (own < samples.size()) taps[own] = locate<K>(batch, samples.begin + own);
      __syncthreads();
      body(batch, samples, taps);
      __syncthreads();
    });
  }

  ConstTable table;
  Divisor per_batch;
  Divisor tiles_per_batch;
  std::array<Axis<R>, 3> axes;
};

template <class R>
struct Tap {
  int32_t index;
  R weight;
  R slope;
};

template <class R, int K>
__device__ __forceinline__ Tap<R> tap_of(const LaneTaps<R, K>& axis, int k) {
  return {pick(axis.index, k), pick(axis.weight, k), pick(axis.slope, k)};
}

template <class R>
struct Weights {
  R value;
  std::array<R, 3> slope;
};

// Calls `visit(exists, offset, weights)` for each tap.
template <class R, int K, class Offset, class Visit>
__device__ __forceinline__ void for_each_tap(const Taps<R, K>& taps,
                                             const std::array<Offset, 3>& stride,
                                             const Visit& visit) {
  const LaneTaps<R, K>&xs = taps[0], &ys = taps[1], &zs = taps[2];
#pragma unroll(K == 4 ? 1 : K * K)
  for (int row = 0; row < K * K; ++row) {
    const Tap<R> y = tap_of(ys, row % K), z = tap_of(zs, row / K);
    const Offset line = z.index * stride[2] + y.index * stride[1];
    const R weight = z.weight * y.weight;
#pragma unroll
    for (int x = 0; x < K; ++x) {
      visit((xs.index[x] | y.index | z.index) != kDropped, line + xs.index[x] * stride[0],
            Weights<R>{weight * xs.weight[x],
                       {weight * xs.slope[x], z.weight * y.slope * xs.weight[x],
                        z.slope * y.weight * xs.weight[x]}});
    }
  }
}

// The strides of x, y and z. An axis of size 1 may have any stride, which might not fit, so it gets
// 0.
template <class Offset>
std::array<Offset, 3> spatial_strides(const ConstView& volume) {
  std::array<Offset, 3> stride{};
  for (int axis = 0; axis < 3; ++axis) {
    if (volume.shape[4 - axis] > 1) stride[axis] = static_cast<Offset>(volume.strides[4 - axis]);
  }
  return stride;
}

}  // namespace voxops::ops::sampling::grid_sample3d
