// The forward pass and the grid's gradient, which both gather from the volume.
//
// Channels come in chunks of four 16-byte packs. If the volume is channels-last, four lanes take a
// sample's four packs. Otherwise one thread takes all four, with the same sums in the same order.
#include <array>
#include <cmath>

#include "base/scratch.h"
#include "cuda/copy.h"
#include "ops/sampling/grid_sample3d/cuda_probe.h"
#include "ops/sampling/grid_sample3d/cuda_samples.h"
#include "ops/sampling/grid_sample3d/kernels.h"

namespace voxops::ops::sampling::grid_sample3d {
namespace {

constexpr int kLanes = 4;

template <class T, class Offset>
struct Gather {
  Samples<Real<T>> samples;
  const T* input;
  int64_t batch_stride;
  int64_t channel_stride;
  std::array<Offset, 3> stride;
  ConstTable grads;  // unused by the forward pass
  Table result;
  Condition when;
};

// For each of kWidth channels, the sample's value, or with kSlopes its three derivatives.
template <int kWidth, bool kSlopes, class T, int K, class Offset>
__device__ __forceinline__ auto interpolate(const T* channels, const Taps<Real<T>, K>& taps,
                                            const std::array<Offset, 3>& stride) {
  using R = Real<T>;
  std::array<std::array<R, kSlopes ? 3 : 1>, kWidth> sums{};
  for_each_tap<R, K>(taps, stride, [&](bool exists, Offset offset, const Weights<R>& weights) {
    // Every tap loads, so that no branch keeps the loads from being in flight together.
    const auto pack = load_pack<kWidth>(channels + (exists ? offset : 0));
    for (int c = 0; c < kWidth; ++c) {
      const R value = exists ? widen(pack.values[c]) : 0;
      if constexpr (kSlopes) {
        for (int a = 0; a < 3; ++a) sums[c][a] = std::fma(weights.slope[a], value, sums[c][a]);
      } else {
        sums[c][0] = K == 1 ? value : std::fma(weights.value, value, sums[c][0]);
      }
    }
  });
  return sums;
}

// A sample that reads no voxel has no gradient, even if grad_output is not finite there.
template <class R, int K>
__device__ bool reads_a_voxel(const Taps<R, K>& taps) {
  int32_t any_axis = 0;
  for (const auto& axis : taps) {
    int32_t every_tap = kDropped;
    for (const int32_t index : axis.index) every_tap &= index;
    any_axis |= every_tap;
  }
  return any_axis != kDropped;
}

template <class T, int K, class Offset>
__global__ void sample_across_samples(const __grid_constant__ Gather<T, Offset> g) {
  if (!g.when.holds()) return;
  for_each_item(g.samples.count(), [&](int64_t item) {
    const int64_t batch = item / g.samples.per_batch, sample = item % g.samples.per_batch;
    const auto taps = g.samples.template locate<K>(batch, sample);
    // Stepped, not indexed: the compiler would otherwise build each tap's address from scratch.
    const T* channel = g.input + batch * g.batch_stride;
    T* to = Row(g.result, batch, sample).template at<T>(0);
    for (int64_t left = g.result.columns(); left > 0; --left) {
      *to = narrow<T>(interpolate<1, false, T, K>(channel, taps, g.stride)[0][0]);
      channel += g.channel_stride;
      to += g.result.column_stride();
    }
  });
}

template <class T, int K, class Offset>
__global__ void differentiate_across_samples(const __grid_constant__ Gather<T, Offset> g) {
  using R = Real<T>;
  constexpr int64_t kWidth = kPacked<T>;
  const int64_t channels = g.grads.columns();
  if (!g.when.holds()) return;
  for_each_item(g.samples.count(), [&](int64_t item) {
    const int64_t batch = item / g.samples.per_batch, sample = item % g.samples.per_batch;
    const auto taps = g.samples.template locate<K>(batch, sample);
    const T* channel = g.input + batch * g.batch_stride;
    const T* grad = Row(g.grads, batch, sample).template at<T>(0);
    std::array<std::array<R, 3>, kLanes> parts{};  // the first is that of the pack in hand
    for (int64_t pack = 0; pack < round_up(channels, kLanes * kWidth); pack += kWidth) {
#pragma unroll 1
      for (auto left = static_cast<int>(hn::Clamp<int64_t>(channels - pack, 0, kWidth)); left > 0;
           --left) {
        const auto slopes = interpolate<1, true, T, K>(channel, taps, g.stride)[0];
        for (int a = 0; a < 3; ++a) parts[0][a] = std::fma(slopes[a], widen(*grad), parts[0][a]);
        channel += g.channel_stride;
        grad += g.grads.column_stride();
      }
      parts = {parts[1], parts[2], parts[3], parts[0]};
    }
    std::array<R, 3> total{};
    for (const auto& part : parts) {
      for (int a = 0; a < 3; ++a) total[a] += part[a];
    }
    const bool used = reads_a_voxel<R, K>(taps);
    const Row to(g.result, batch, sample);
    for (int a = 0; a < 3; ++a) to.write(a, used ? total[a] : R{0});
  });
}

// A chunk of channels for a tile of samples. Outputs and their gradients are channels-first, so
// they are transposed through this. The padding avoids bank conflicts.
template <class T>
using Chunk =
    std::array<std::array<Real<T>, Samples<Real<T>>::kTile + 8 / kPacked<T>>, kLanes * kPacked<T>>;

template <class T, int K, class Offset>
__global__ void sample_across_channels(const __grid_constant__ Gather<T, Offset> g) {
  constexpr int kWidth = kPacked<T>;
  __shared__ Chunk<T> chunk;
  const int own = thread_in_block(), first = own % kLanes * kWidth;
  if (!g.when.holds()) return;
  g.samples.template for_each_tile<K>([&](int64_t batch, Range samples, const auto& taps) {
    const Row to(g.result, batch, samples.begin + own);
    for (int64_t start = 0; start < g.result.columns(); start += int64_t{kLanes} * kWidth) {
      const auto channels =
          static_cast<int>(hn::Min<int64_t>(g.result.columns() - start, chunk.size()));
      for (int s = own / kLanes; s < samples.size() && first < channels; s += kBlock / kLanes) {
        const auto values = interpolate<kWidth, false, T, K>(
            g.input + batch * g.batch_stride + start + first, taps[s], g.stride);
        for (int c = 0; c < kWidth; ++c) chunk[first + c][s] = values[c][0];
      }
      __syncthreads();
      for (int c = 0; c < channels && own < samples.size(); ++c) {
        *to.template at<T>(start + c) = narrow<T>(chunk[c][own]);
      }
      __syncthreads();
    }
  });
}

// sum += slopes x grads, for the first `channels` of a pack, in order.
template <class R, size_t kWidth, class Line>
__device__ __forceinline__ std::array<R, 3> add_products(
    std::array<R, 3> sum, const std::array<std::array<R, 3>, kWidth>& slopes, const Line* grads,
    int sample, int channels) {
  for (int c = 0; c < static_cast<int>(kWidth); ++c) {
    for (int a = 0; a < 3 && c < channels; ++a) {
      sum[a] = std::fma(slopes[c][a], grads[c][sample], sum[a]);
    }
  }
  return sum;
}

template <class T, int K, class Offset>
__global__ void differentiate_across_channels(const __grid_constant__ Gather<T, Offset> g) {
  using R = Real<T>;
  constexpr int kWidth = kPacked<T>;
  __shared__ Chunk<T> chunk;
  const int own = thread_in_block(), lane = own % kLanes, first = lane * kWidth;
  if (!g.when.holds()) return;
  g.samples.template for_each_tile<K>([&](int64_t batch, Range samples, const auto& taps) {
    __shared__ std::array<std::array<std::array<R, 3>, kLanes>, Samples<R>::kTile> parts;
    const bool has_sample = own < samples.size();
    const Row grads(g.grads, batch, samples.begin + own);
    if (has_sample) parts[own] = {};
    for (int64_t start = 0; start < g.grads.columns(); start += int64_t{kLanes} * kWidth) {
      const auto channels =
          static_cast<int>(hn::Min<int64_t>(g.grads.columns() - start, chunk.size()));
      for (int c = 0; c < channels && has_sample; ++c) {
        chunk[c][own] = widen(*grads.template at<T>(start + c));
      }
      __syncthreads();
      for (int s = own / kLanes; s < samples.size() && first < channels; s += kBlock / kLanes) {
        const auto slopes = interpolate<kWidth, true, T, K>(
            g.input + batch * g.batch_stride + start + first, taps[s], g.stride);
        parts[s][lane] = add_products(parts[s][lane], slopes, &chunk[first], s, channels - first);
      }
      __syncthreads();
    }
    if (!has_sample) return;
    const bool used = reads_a_voxel<R, K>(taps[own]);
    const Row to(g.result, batch, samples.begin + own);
    for (int a = 0; a < 3; ++a) {
      R total = 0;
      for (const auto& part : parts[own]) total += part[a];
      to.write(a, used ? total : R{0});
    }
  });
}

template <class T, int K, bool kSlopes, class Offset>
void gather_from(const ConstView& volume, const Samples<Real<T>>& samples, const ConstTable& grads,
                 const Table& result, Condition when, const Context& context) {
  const Gather<T, Offset> g{samples,
                            static_cast<const T*>(volume.data),
                            volume.strides[0],
                            volume.strides[1],
                            spatial_strides<Offset>(volume),
                            grads,
                            result,
                            when};

  const int64_t tasks = blocks_for(samples.count());
  if constexpr (kSlopes) {
    if (is_packed({volume, 1})) {
      return launch(context, differentiate_across_channels<T, K, Offset>, samples.tile_count(), g);
    }
    launch(context, differentiate_across_samples<T, K, Offset>, tasks, g);
  } else {
    if (is_packed({volume, 1})) {
      return launch(context, sample_across_channels<T, K, Offset>, samples.tile_count(), g);
    }
    launch(context, sample_across_samples<T, K, Offset>, tasks, g);
  }
}

template <class T, int K, bool kSlopes>
void gather_as(const ConstView& input, const ConstView& grid, Sampling sampling,
               const ConstTable& grads, const Table& result, const Context& context) {
  const Samples<Real<T>> samples(grid, spatial(input.shape), sampling);
  const auto gather = [&](const ConstView& volume, Condition when) {
    const bool narrow = fits_32_bits(max_offset(slice(slice(volume, 0, {0, 1}), 1, {0, 1})));
    (narrow ? gather_from<T, K, kSlopes, int32_t>
            : gather_from<T, K, kSlopes, int64_t>)(volume, samples, grads, result, when, context);
  };
  const ConstTable table(input, 1);
  if (is_packed(table) || table.columns() < 2 * kPacked<T> ||
      !worth_repacking(result.rows() * K * K * K, table.rows())) {
    return gather(input, {});
  }

  // Only the device knows whether the copy pays, so both ways are launched, and one does nothing.
  Dims padded = input.shape;
  padded[1] = round_up(padded[1], kPacked<T>);
  const Scratch<T> copy(context, table.batches() * table.rows() * padded[1]);
  const View packed = channels_last(copy.data(), input.dtype, padded);
  const Scratch<bool> coalesces(context, 1);
  probe_coalescing(input, grid, sampling, coalesces.data(), context);
  gather(input, {coalesces.data(), true});
  copy_table(table, {packed, 1}, context, {coalesces.data(), false});
  gather(packed, {coalesces.data(), false});
}

}  // namespace

void sample_on_cuda(const ConstView& input, const ConstView& grid, Sampling sampling,
                    const View& output, const Context& context) {
  with_float_type(input.dtype, [&]<class T>(T) {
    with_taps_per_axis(sampling.interpolation, [&]<int K>() {
      gather_as<T, K, false>(input, grid, sampling, {output, 1}, {output, 1}, context);
    });
  });
}

void grid_gradient_on_cuda(const ConstView& grad_output, const ConstView& input,
                           const ConstView& grid, Sampling sampling, const View& grad_grid,
                           const Context& context) {
  with_float_type(input.dtype, [&]<class T>(T) {
    const auto gather = sampling.interpolation == Interpolation::kCubic ? gather_as<T, 4, true>
                                                                        : gather_as<T, 2, true>;
    gather(input, grid, sampling, {grad_output, 1}, {grad_grid, 4}, context);
  });
}

}  // namespace voxops::ops::sampling::grid_sample3d
