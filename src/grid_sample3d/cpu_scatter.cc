// The input's gradient. A task owns a slab of a block of channels and adds to it in sample order,
// so there are no atomics, and the bits do not depend on how the volume was cut.
#include <algorithm>
#include <array>
#include <limits>

#include "grid_sample3d/cpu.h"
#include "grid_sample3d/slabs.h"
#include "runtime/isa.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "grid_sample3d/cpu_scatter.cc"
#include <hwy/foreach_target.h>

#include "grid_sample3d/taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

using grid_sample::Membership;
using grid_sample::Slabs;

// Marks a tile's samples in each slab that one of their taps falls in.
template <class R, int K>
void mark_members(const AxisTaps<R, K>& taps, int64_t batch, Range samples, const Slabs& slabs,
                  const Membership& membership) {
  using I = Int32s<hn::ScalableTag<R>>;
  const I ints;
  const auto beyond = hn::Set(ints, std::numeric_limits<int32_t>::max());
  PerSample<int32_t> lowest, highest;
  auto tile_lowest = beyond;
  auto tile_highest = hn::Set(ints, kDropped);
  for (int64_t s = 0; s < samples.size(); s += kLanes<I>) {
    auto low = beyond;
    auto high = hn::Set(ints, kDropped);
    for (const auto& indices : taps.index) {
      const auto index = hn::Load(ints, &indices[s]);
      low = hn::Min(low, hn::And(index, beyond));  // a dropped tap becomes `beyond`
      high = hn::Max(high, index);
    }
    hn::Store(low, ints, &lowest[s]);
    hn::Store(high, ints, &highest[s]);
    tile_lowest = hn::Min(tile_lowest, low);
    tile_highest = hn::Max(tile_highest, high);
  }
  const Range reach{hn::ReduceMin(ints, tile_lowest), hn::ReduceMax(ints, tile_highest) + 1};

  for (int64_t slab = 0; slab < slabs.layers.count(); ++slab) {
    const Range layers = slabs.layers[slab];
    std::array<uint64_t, kTile / 64> words{};
    if (layers.begin < reach.end && reach.begin < layers.end) {
      const auto begin = hn::Set(ints, static_cast<int32_t>(layers.begin));
      const auto end = hn::Set(ints, static_cast<int32_t>(layers.end));
      for (int64_t s = 0; s < samples.size(); s += kLanes<I>) {
        const auto touches = hn::AndNot(hn::Lt(hn::Load(ints, &highest[s]), begin),
                                        hn::Lt(hn::Load(ints, &lowest[s]), end));
        words[s / 64] |= hn::BitsFromMask(ints, touches) << s % 64;
      }
    }
    std::copy(words.begin(), words.end(), membership.words(batch, slab) + samples.begin / 64);
  }
}

// The part of the volume that a task owns, held channels-last at `sums`.
template <class R>
struct Slab {
  R* sums;
  Xyz origin;
  Xyz size;
};

// Taps that are dropped, or another slab's, go to spare voxels before `sums`. There is one per tap,
// so that such additions do not wait for each other.
template <int K>
constexpr int kSpareVoxels = K * K * K;

// `grads` has a row of kWidth channels per sample.
template <int64_t kWidth, class R, int K>
void scatter(const Taps<R, K>& taps, const R* grads, int64_t count, const Slab<R> slab) {
  using D = hn::ScalableTag<R>;
  using I = Int32s<D>;
  using Channels = hn::CappedTag<R, kWidth>;
  const D d;
  const I ints;
  constexpr int kTaps = K * K * K;
  const Xyz stride{1, slab.size[0], slab.size[0] * slab.size[1]};

  for (int64_t first = 0; first < count; first += kLanes<D>) {
    std::array<std::array<hn::Vec<I>, K>, 3> offset;
    for (int axis = 0; axis < 3; ++axis) {
      for (int k = 0; k < K; ++k) {
        const auto index = hn::Load(ints, &taps[axis].index[k][first]) -
                           hn::Set(ints, static_cast<int32_t>(slab.origin[axis]));
        const auto owned =
            hn::AndNot(hn::Lt(index, hn::Zero(ints)),
                       hn::Lt(index, hn::Set(ints, static_cast<int32_t>(slab.size[axis]))));
        offset[axis][k] =
            hn::IfThenElse(owned, index * hn::Set(ints, static_cast<int32_t>(stride[axis])),
                           hn::Set(ints, -grid_sample::kMaxSlabVoxels));
      }
    }
    alignas(64) std::array<std::array<int32_t, kLanes<D>>, kTaps> voxel;
    alignas(64) std::array<std::array<R, kLanes<D>>, kTaps> weight;
    HWY_UNROLL(8)
    for (int tap = 0; tap < kTaps; ++tap) {
      const int x = tap % K, y = tap / K % K, z = tap / (K * K);
      hn::Store(hn::Max(offset[2][z] + offset[1][y] + offset[0][x], hn::Set(ints, -1 - tap)), ints,
                voxel[tap].data());
      const auto product = K == 1 ? hn::Set(d, 1)
                                  : hn::Load(d, &taps[2].weight[z][first]) *
                                        hn::Load(d, &taps[1].weight[y][first]) *
                                        hn::Load(d, &taps[0].weight[x][first]);
      hn::Store(product, d, weight[tap].data());
    }

    for (int64_t lane = 0; lane < std::min(kLanes<D>, count - first); ++lane) {
      std::array<hn::Vec<Channels>, kWidth / kLanes<Channels>> grad;
      for (size_t v = 0; v < grad.size(); ++v) {
        grad[v] = hn::Load(Channels(), grads + (first + lane) * kWidth + v * kLanes<Channels>);
      }
      HWY_UNROLL(8)
      for (int tap = 0; tap < kTaps; ++tap) {
        const auto factor = hn::Set(Channels(), weight[tap][lane]);
        R* sums = slab.sums + voxel[tap][lane] * kWidth;
        for (size_t v = 0; v < grad.size(); ++v, sums += kLanes<Channels>) {
          hn::Store(hn::MulAdd(factor, grad[v], hn::Load(Channels(), sums)), Channels(), sums);
        }
      }
    }
  }
}

template <class R, int K>
void input_gradient_as(const ConstTable& grad_output, const ConstTable& grid, Sampling sampling,
                       const View& grad_input, const Context& context) {
  const Xyz size = grid_sample::spatial(grad_input.shape);
  const Team team(context, grad_output.elements() * K * K * K + Table(grad_input, 1).elements());
  const Pieces blocks{grad_output.columns(), kMaxBlock};
  const int64_t widest = grid_sample::width_holding(blocks[0].size());
  const Slabs slabs(size, grid.batches() * blocks.count(), widest * int64_t{sizeof(R)}, team);
  const int64_t per_batch = slabs.layers.count() * blocks.count();

  const Membership membership(grid.batches(), slabs.layers.count(), grid.rows(), context);
  const Scratch<R> sums(context, std::min<int64_t>(team.size(), grid.batches() * per_batch),
                        (kSpareVoxels<K> + slabs.layers.step * slabs.voxels_per_layer) * widest);

  const Pieces tiles{slabs.layers.count() > 1 ? grid.rows() : 0, kTile};
  team.for_each(grid.batches() * tiles.count(), [&](int64_t task, int /*member*/) {
    const int64_t batch = task / tiles.count();
    const Range samples = tiles[task % tiles.count()];
    Columns<R, 1> coordinates;
    AxisTaps<R, K> taps;
    grid.read(batch, samples, {slabs.axis, slabs.axis + 1}, coordinates.matrix());
    pad_to_vector(coordinates[0], samples.size());
    Axis<R>(size[slabs.axis], sampling)
        .template locate<false>(coordinates[0], samples.size(), taps);
    mark_members(taps, batch, samples, slabs, membership);
  });

  team.for_each(grid.batches() * per_batch, [&](int64_t task, int member) {
    const int64_t batch = task / per_batch;
    const Range channels = blocks[task % per_batch / slabs.layers.count()];
    const int64_t index = task % slabs.layers.count();
    const int64_t width = grid_sample::width_holding(channels.size());
    const Range layers = slabs.layers[index];
    const int64_t voxels = layers.size() * slabs.voxels_per_layer;

    Slab<R> slab{sums.row(member) + kSpareVoxels<K> * width, {}, size};
    slab.origin[slabs.axis] = layers.begin;
    slab.size[slabs.axis] = layers.size();
    std::fill_n(sums.row(member), (kSpareVoxels<K> + voxels) * width, R{0});

    alignas(64) std::array<R, kTile * kMaxBlock> grads;
    if (channels.size() < width) grads.fill(0);
    std::array<Range, kTile> storage;
    for (int64_t next = 0; next < grid.rows();) {
      const auto runs = membership.take_tile(batch, index, next, storage);
      Columns<R, 3> coordinates;
      Taps<R, K> taps;
      const int64_t count = gather(grid, batch, runs, {0, 3}, coordinates.matrix());
      gather(grad_output, batch, runs, channels, row_major(grads.data(), width));
      locate<false>(coordinates, count, size, sampling, taps);
      grid_sample::with_block_width(
          width, [&]<int64_t kWidth>() { scatter<kWidth>(taps, grads.data(), count, slab); });
    }
    Table(slice(grad_input, 4 - slabs.axis, layers), 1)
        .write(batch, {0, voxels}, channels, row_major(slab.sums, width));
  });
}

void input_gradient(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                    const View& grad_input, const Context& context) {
  with_real_type(grad_input.dtype, [&]<class R>(R) {
    grid_sample::with_taps_per_axis(sampling.interpolation, [&]<int K>() {
      input_gradient_as<R, K>(ConstTable(grad_output, 1), ConstTable(grid, 4), sampling, grad_input,
                              context);
    });
  });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

static_assert(grid_sample::kTile <= kMaxGatheredRows &&
              grid_sample::kMaxBlock <= kMaxGatheredColumns);

void grid_sample::input_gradient_on_cpu(const ConstView& grad_output, const ConstView& grid,
                                        Sampling sampling, const View& grad_input,
                                        const Context& context) {
  VOXOPS_DISPATCH(input_gradient)(grad_output, grid, sampling, grad_input, context);
}

}  // namespace voxops
#endif
