// The gradients of the locations and weights are dot products. That of the maps is added by
// atomics, or repeatably by sorting the corners by pixel.
#include <algorithm>
#include <bit>
#include <cmath>

#include "cuda/copy.h"
#include "primitives/bilinear/cuda_samples.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::primitives::bilinear {
namespace {

template <class T>
struct Dots {
  Samples<Real<T>> samples;
  Pixels<T> pixels;
  PitchedRows<T> grads;
  LaneGroups lanes;
  Real<T>* grad_locations;
  Real<T>* grad_weights;  // starts as zeros

  // This lane's part of the dot products of one group's gradient with a sample and its derivatives.
  template <int kWidth>
  __device__ Blend<Real<T>> of(const SumIndex& sum, int64_t group,
                               const Corners<Real<T>>& corners) const {
    const Sizes& n = samples.sizes;
    std::array<Real<T>, 4> dots{};
#pragma unroll 1
    for (int64_t column = group * n.width + int64_t{lanes.lane()} * kWidth;
         column < (group + 1) * n.width; column += int64_t{lanes.lanes()} * kWidth) {
      const auto grad = load_pack<kWidth>(grads.from(sum.batch, column)[sum.in_batch]);
      const auto packs = load_corners<kWidth>(pixels.of(sum, column), corners.rows);
      for (int i = 0; i < 4 * kWidth; ++i) {
        const int corner = i / kWidth, c = i % kWidth;
        dots[corner] =
            std::fma(widen(grad.values[c]), widen(packs[corner].values[c]), dots[corner]);
      }
    }
    return Blend<Real<T>>::of(dots, corners.right, corners.down);
  }

  // The whole warp calls this. It writes the sample's weights' gradients, and adds this lane's part
  // of its location's to `slope`.
  template <int kWidth>
  __device__ void differentiate(const SumIndex& sum, int64_t sample, bool writes,
                                std::array<Real<T>, 2>& slope) const {
    using R = Real<T>;
    const Corners<R> corners = samples.locate(sum.all, sample);
    const bool touches = touches_a_pixel(corners.rows);
    if (!__any_sync(kWholeWarp, touches)) return;
    const Map map = samples.map_of(sample);
    for (int64_t group = 0; group < samples.sizes.groups; ++group) {
      const int64_t index = samples.weight_index(sum.all, sample, group);
      const Blend<R> dots = touches ? of<kWidth>(sum, group, corners) : Blend<R>{};
      const R grad_weight = lanes.sum(dots.value);
      if (writes && grad_weights != nullptr) grad_weights[index] = grad_weight;
      if (!touches || samples.rule == Rule::kDiscrete) continue;
      slope[0] +=
          samples.weights[index] * pixels_per_unit<R>(samples.rule, map.width) * dots.along_x;
      slope[1] +=
          samples.weights[index] * pixels_per_unit<R>(samples.rule, map.height) * dots.along_y;
    }
  }
};

// A group of lanes takes a location, with all the samples that share it.
template <class T, int kWidth>
__global__ void differentiate_samples(const __grid_constant__ Dots<T> job) {
  const auto& samples = job.samples;
  job.lanes.for_each_in_step(
      samples.sums() * samples.locations_per_sum.value(), [&](int64_t location, bool is_own) {
        const SumIndex sum = samples.sum(location / samples.locations_per_sum);
        const int64_t first = location % samples.locations_per_sum * samples.sizes.sharing;
        const bool writes = is_own && job.lanes.lane() == 0;
        std::array<Real<T>, 2> slope{};
        for (int64_t i = 0; i < samples.sizes.sharing; ++i) {
          job.template differentiate<kWidth>(sum, first + i, writes, slope);
        }
        for (int axis = 0; axis < 2 && job.grad_locations != nullptr; ++axis) {
          const Real<T> total = job.lanes.sum(slope[axis]);
          if (writes) job.grad_locations[2 * location + axis] = total;
        }
      });
}

template <class T>
void differentiate(const Samples<Real<T>>& samples, const ConstTable& table,
                   const ConstTable& grads, const Gradients& wanted, const Context& context) {
  using R = Real<T>;
  const Sizes& n = samples.sizes;
  const DenseRows rows(table, context);
  const bool packed = is_packed(rows.table(), n) && is_packed(grads, n);
  const Dots<T> job{samples,
                    Pixels<T>(rows.table(), n),
                    PitchedRows<T>(grads),
                    LaneGroups(n.width / (packed ? kPacked<T> : 1)),
                    static_cast<R*>(wanted.locations),
                    static_cast<R*>(wanted.weights)};
  if (wanted.weights != nullptr) {
    clear_bytes(context, wanted.weights, samples.outputs() * n.samples * int64_t{sizeof(R)});
  }
  launch(context, packed ? differentiate_samples<T, kPacked<T>> : differentiate_samples<T, 1>,
         job.lanes.tasks(samples.sums() * n.locations()), job);
}

// A group of lanes takes an output, a channel to a lane, so that its atomics are adjacent.
template <class R>
__global__ void spread_atomically(const __grid_constant__ Samples<R> samples,
                                  const __grid_constant__ ConstTable grads, LaneGroups lanes,
                                  R* sums) {
  const Sizes& n = samples.sizes;
  const int64_t stride = n.heads * n.channels();
  lanes.for_each_in_step(samples.outputs(), [&](int64_t output, bool is_own) {
    const SumIndex sum = samples.sum(output / samples.groups);
    const int64_t group = output % samples.groups;
    for (int64_t first = 0; first < n.width; first += lanes.lanes()) {
      const bool adds = is_own && first + lanes.lane() < n.width;
      const int64_t column = group * n.width + (adds ? first + lanes.lane() : 0);
      const R grad = Row(grads, sum.batch, sum.in_batch).template read<R>(column);
      R* channel = sums + sum.batch * n.rows * stride + sum.head * n.channels() + column;
      samples.for_each_sample(sum.all, group, lanes, [&](const Taps<R>& taps) {
        for (int c = 0; c < 4; ++c) {
          if (adds && taps.rows[c] != kOffMap) {
            atomicAdd(channel + taps.rows[c] * stride, taps.weights[c] * grad);
          }
        }
      });
    }
  });
}

// Maps each corner of the outputs from `first` on to its pixel, head and group, and records its
// weight.
template <class R>
struct SegmentOfCorner {
  Samples<R> samples;
  int shift;  // each output has 2^shift entries, of which the last may be spare
  int64_t first;
  R* weights;

  __device__ int64_t operator()(int64_t entry) const {
    const Sizes& n = samples.sizes;
    const int64_t output = first + (entry >> shift), group = output % samples.groups;
    const int64_t sample = (entry & ((int64_t{1} << shift) - 1)) / 4;
    if (sample >= n.samples) return -1;
    const SumIndex sum = samples.sum(output / samples.groups);
    const Taps<R> taps = samples.taps_of(sum.all, sample, group);
    const auto corner = static_cast<int>(entry % 4);
    const int32_t row = pick(taps.rows, corner);
    weights[entry] = pick(taps.weights, corner);
    return row == kOffMap ? -1
                          : ((sum.batch * n.rows + row) * n.heads + sum.head) * n.groups + group;
  }
};

template <class R>
void spread_in_order(const Samples<R>& samples, const ConstTable& grads, R* sums,
                     const Context& context) {
  const Sizes& n = samples.sizes;
  const ConstView by_output(grads.data(), grads.dtype(),
                            {n.batches, grads.rows(), n.groups, n.width},
                            {grads.batch_stride(), grads.row_stride(), n.width, 1});
  const DenseRows addends(ConstTable(by_output, 3).as_one_batch(), context);
  const Table segments({sums, kDType<R>, {1, n.batches * n.rows * n.heads * n.groups, n.width}}, 2);
  const auto shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(4 * n.samples - 1)));
  const Pieces parts{samples.outputs(), std::max<int64_t>(kSortedAtOnce >> shift, 1)};
  const Scratch<R> weights(context, parts[0].size() << shift);
  for (int64_t part = 0; part < parts.count(); ++part) {
    const SegmentOfCorner<R> segment_of{samples, shift, parts[part].begin, weights.data()};
    segment_reduce::CudaSegmentReduce(parts[part].size() << shift, segments.rows(), segment_of,
                                      context)
        .add({addends.table(), shift, weights.data(), parts[part].begin}, segments);
  }
}

template <class R>
void spread(const Samples<R>& samples, const ConstTable& grads, const Gradients& wanted,
            const Context& context) {
  const Sizes& n = samples.sizes;
  const Dims shape{1, n.batches * n.rows * n.heads, n.channels()};
  const bool rounds = is_half(grads.dtype());
  const Scratch<R> unrounded(context, rounds ? shape[1] * shape[2] : 0);
  R* sums = rounds ? unrounded.data() : static_cast<R*>(wanted.rows);
  const View view(sums, kDType<R>, shape);
  if (!wanted.add_to_rows) fill_zeros({view, 2}, context);
  if (context.deterministic) {
    spread_in_order(samples, grads, sums, context);
  } else {
    const LaneGroups lanes(n.width);
    launch(context, spread_atomically<R>, lanes.tasks(samples.outputs()), samples, grads, lanes,
           sums);
  }
  if (rounds) copy_table({view, 2}, {{wanted.rows, grads.dtype(), shape}, 2}, context);
}

}  // namespace

void gradients_on_cuda(const Job& job, const ConstTable& grad_sums, const Gradients& wanted,
                       const Context& context) {
  const DeviceMaps maps(job, context);
  const DenseRows grads(grad_sums, context);
  with_float_type(job.rows.dtype(), [&]<class T>(T) {
    const auto samples = maps.samples<Real<T>>();
    if (wanted.locations != nullptr || wanted.weights != nullptr) {
      differentiate<T>(samples, job.rows, grads.table(), wanted, context);
    }
    if (wanted.rows != nullptr) spread(samples, grads.table(), wanted, context);
  });
}

}  // namespace voxops::primitives::bilinear
