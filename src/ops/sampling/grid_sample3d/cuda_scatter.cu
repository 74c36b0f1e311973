// The input's gradient: by atomics, or repeatably by sorting the taps by voxel.
#include <algorithm>
#include <array>
#include <bit>

#include "cuda/copy.h"
#include "ops/sampling/grid_sample3d/cuda_samples.h"
#include "ops/sampling/grid_sample3d/kernels.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::ops::sampling::grid_sample3d {
namespace {

using namespace primitives::segment_reduce;

// Fewer adjacent channels than this do not fill a memory transaction.
constexpr int64_t kManyChannels = 8;

template <class R, class Offset>
struct Scatter {
  Samples<R> samples;
  ConstTable grads;
  R* sums;
  int64_t batch_stride;
  int64_t channel_stride;
  std::array<Offset, 3> stride;
  LaneGroups groups;
};

// A group takes a sample, a channel to a lane.
template <class R, int K, class Offset>
__global__ void add_atomically(const __grid_constant__ Scatter<R, Offset> p) {
  p.samples.template for_each_tile<K>([&](int64_t batch, Range samples, const auto& taps) {
    for (int s = p.groups.group(); s < samples.size(); s += p.groups.per_block()) {
      const Row grads(p.grads, batch, samples.begin + s);
      for (int64_t c = p.groups.lane(); c < p.grads.columns(); c += p.groups.lanes()) {
        const R grad = grads.template read<R>(c);
        R* channel = p.sums + batch * p.batch_stride + c * p.channel_stride;
        for_each_tap<R, K>(taps[s], p.stride,
                           [&](bool exists, Offset offset, const Weights<R>& weights) {
                             if (exists) atomicAdd(channel + offset, weights.value * grad);
                           });
      }
    }
  });
}

template <class R, int K, class Offset>
void scatter_atomically(const Samples<R>& samples, const ConstTable& grads, const View& sums,
                        const Context& context) {
  const Scatter<R, Offset> p{samples,
                             grads,
                             static_cast<R*>(sums.data),
                             sums.strides[0],
                             sums.strides[1],
                             spatial_strides<Offset>(sums),
                             LaneGroups(sums.strides[1] == 1 ? sums.shape[1] : 1)};
  launch(context, add_atomically<R, K, Offset>, samples.tile_count(), p);
}

// Maps each tap of the samples from `first` on to its voxel, and records its weight.
template <class R, int K>
struct VoxelOfTap {
  Samples<R> samples;
  Xyz size;
  int64_t first;
  R* weights;

  __device__ int64_t operator()(int64_t entry) const {
    const int64_t sample = first + entry / (int64_t{K} * K * K);
    int64_t voxel = sample / samples.per_batch;
    const auto taps = samples.template locate<K>(voxel, sample % samples.per_batch);
    const auto k = static_cast<int>(entry % (int64_t{K} * K * K));
    const std::array<int, 3> place{k % K, k / K % K, k / K / K};
    R weight = 1;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const Tap<R> tap = tap_of(taps[axis], place[axis]);
      if (tap.index == kDropped) return -1;
      voxel = voxel * size[axis] + tap.index;
      weight *= tap.weight;
    }
    weights[entry] = weight;
    return voxel;
  }
};

template <class R, int K>
void scatter_in_order(const Samples<R>& samples, const ConstView& grad_output, const View& sums,
                      const Context& context) {
  constexpr int64_t kTaps = int64_t{K} * K * K;
  const DenseRows grads(ConstTable(grad_output, 1).as_one_batch(), context);
  const Table voxels = Table(sums, 1).as_one_batch();
  const Pieces parts{samples.count(), kSortedAtOnce / kTaps};
  const Scratch<R> weights(context, parts[0].size() * kTaps);
  for (int64_t part = 0; part < parts.count(); ++part) {
    const Range rows = parts[part];
    const VoxelOfTap<R, K> voxel_of{samples, spatial(sums.shape), rows.begin, weights.data()};
    CudaSegmentReduce(rows.size() * kTaps, voxels.rows(), voxel_of, context)
        .add({grads.table(), std::countr_zero(uint64_t{kTaps}), weights.data(), rows.begin},
             voxels);
  }
}

template <class R, int K>
void input_gradient_as(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                       const View& grad_input, const Context& context) {
  const Samples<R> samples(grid, spatial(grad_input.shape), sampling);
  const Table table(grad_input, 1);
  const bool worth_transposing = table.columns() >= kManyChannels && table.column_stride() != 1 &&
                                 worth_repacking(samples.table.rows() * K * K * K, table.rows());
  const bool in_place = !is_half(table.dtype()) && !worth_transposing;
  const Scratch<R> unrounded(context, in_place ? 0 : table.elements());
  const View sums =
      in_place ? grad_input : channels_last(unrounded.data(), kDType<R>, grad_input.shape);

  fill_zeros({sums, 1}, context);
  if (context.deterministic) {
    scatter_in_order<R, K>(samples, grad_output, sums, context);
  } else if (fits_32_bits(max_offset(slice(sums, 0, {0, 1})))) {
    scatter_atomically<R, K, int32_t>(samples, {grad_output, 1}, sums, context);
  } else {
    scatter_atomically<R, K, int64_t>(samples, {grad_output, 1}, sums, context);
  }
  if (!in_place) copy_table({sums, 1}, table, context);
}

}  // namespace

void input_gradient_on_cuda(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                            const View& grad_input, const Context& context) {
  with_real_type(grad_input.dtype, [&]<class R>(R) {
    with_taps_per_axis(sampling.interpolation, [&]<int K>() {
      input_gradient_as<R, K>(grad_output, grid, sampling, grad_input, context);
    });
  });
}

}  // namespace voxops::ops::sampling::grid_sample3d
