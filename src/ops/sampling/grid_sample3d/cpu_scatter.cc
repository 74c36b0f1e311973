// The input's gradient. A task owns a slab of a block of channels and adds to it in sample order,
// so there are no atomics, and the bits do not depend on how the volume was cut.
#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "base/scratch.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/sampling/grid_sample3d/kernels.h"
#include "ops/sampling/grid_sample3d/slabs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sampling/grid_sample3d/cpu_scatter.cc"
#include <hwy/foreach_target.h>

#include "ops/sampling/grid_sample3d/scatter-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {
namespace {

static_assert(kTile <= kMaxGatheredRows && kMaxBlock <= kMaxGatheredColumns);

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
  const Range index_range{hn::ReduceMin(ints, tile_lowest), hn::ReduceMax(ints, tile_highest) + 1};

  for (int64_t slab = 0; slab < slabs.layers.count(); ++slab) {
    const Range layers = slabs.layers[slab];
    std::array<uint64_t, kTile / 64> words{};
    if (layers.begin < index_range.end && index_range.begin < layers.end) {
      const auto begin = hn::Set(ints, static_cast<int32_t>(layers.begin));
      const auto end = hn::Set(ints, static_cast<int32_t>(layers.end));
      for (int64_t s = 0; s < samples.size(); s += kLanes<I>) {
        const auto touches = hn::AndNot(hn::Lt(hn::Load(ints, &highest[s]), begin),
                                        hn::Lt(hn::Load(ints, &lowest[s]), end));
        words[s / 64] |= hn::BitsFromMask(ints, touches) << s % 64;
      }
    }
    std::ranges::copy(words, membership.words(batch, slab) + samples.begin / 64);
  }
}

template <class R, int K>
void find_members(const ConstTable& grid, Sampling sampling, const Slabs& slabs,
                  const Membership& membership, const Team& team) {
  const Pieces tiles{grid.rows(), kTile};
  const Axis<R> axis(slabs.layers.total, sampling);
  team.for_each(grid.batches() * tiles.count(), [&](int64_t task, int /*thread*/) {
    const int64_t batch = task / tiles.count();
    const Range samples = tiles[task % tiles.count()];
    Columns<R, 1> coordinates;
    AxisTaps<R, K> taps;
    read_tile(grid, batch, samples, {slabs.axis, slabs.axis + 1}, coordinates.matrix());
    prefetch_next_rows(grid, batch, samples);
    pad_to_vector(coordinates[0], samples.size());
    locate<false>(axis, coordinates[0], samples.size(), taps);
    mark_members(taps, batch, samples, slabs, membership);
  });
}

// Writes only the voxels listed, and leaves their sums at zero again.
template <class R>
void write_touched(R* sums, int64_t width, std::span<const int32_t> touched, const Table& to,
                   int64_t batch, Range channels) {
  for (const int64_t voxel : touched) {
    if (voxel < 0) continue;
    copy_matrix(row_major(sums + voxel * width, width), to.at(batch, voxel).from(0, channels.begin),
                1, channels.size());
  }
  for (const int64_t voxel : touched) std::fill_n(sums + voxel * width, width, R{0});
}

// With more voxels to a tap than this, clearing grad_input and then writing the touched voxels
// beats writing whole slabs.
constexpr int64_t kSparseVoxelsPerTap = 24;

template <class R, int K>
void input_gradient_as(const ConstTable& grad_output, const ConstTable& grid, Sampling sampling,
                       const View& grad_input, const Context& context) {
  constexpr int64_t kTaps = int64_t{K} * K * K;
  const Xyz size = spatial(grad_input.shape);
  const Table whole(grad_input, 1);
  const Team team(context, grad_output.elements() * kTaps + whole.elements());
  const Pieces blocks{grad_output.columns(), kMaxBlock};
  const int64_t widest = width_holding(blocks[0].size());
  const Slabs slabs(size, grid.batches() * blocks.count(), widest * int64_t{sizeof(R)}, team);
  const int64_t per_batch = slabs.layers.count() * blocks.count();
  const bool sparse = grid.rows() * kTaps < whole.rows() * widest / kMaxBlock / kSparseVoxelsPerTap;

  const int64_t threads = std::min<int64_t>(team.size(), grid.batches() * per_batch);
  const int64_t slab_elements =
      (kDummyVoxels<K> + slabs.layers.step * slabs.voxels_per_layer) * widest;
  const Scratch<R> sums(context, threads, slab_elements);
  const Scratch<int32_t> touched(context, sparse ? threads : 0,
                                 round_up(grid.rows(), kTile) * kTaps);
  const Membership membership(grid.batches(), slabs.layers.count(), grid.rows(), context);
  if (slabs.layers.count() > 1) find_members<R, K>(grid, sampling, slabs, membership, team);
  if (sparse) {
    team.for_each(threads, [&](int64_t row, int /*thread*/) {
      std::fill_n(sums.row(row), slab_elements, R{0});
    });
    fill_zeros(whole, context);
  }

  team.for_each(grid.batches() * per_batch, [&](int64_t task, int thread) {
    const int64_t batch = task / per_batch;
    const Range channels = blocks[task % per_batch / slabs.layers.count()];
    const int64_t index = task % slabs.layers.count();
    const int64_t width = width_holding(channels.size());
    const Range layers = slabs.layers[index];
    const int64_t voxels = layers.size() * slabs.voxels_per_layer;

    Slab<R> slab{sums.row(thread) + kDummyVoxels<K> * width, {}, size};
    slab.origin[slabs.axis] = layers.begin;
    slab.size[slabs.axis] = layers.size();
    if (!sparse) std::fill_n(sums.row(thread), (kDummyVoxels<K> + voxels) * width, R{0});

    alignas(64) std::array<R, kTile * kMaxBlock> grads;
    if (channels.size() < width) grads.fill(0);
    std::array<Range, kTile> storage;
    int32_t* touched_end = sparse ? touched.row(thread) : nullptr;
    for (int64_t next = 0, tiles = 1; next < grid.rows(); ++tiles) {
      if (tiles % 64 == 0) team.checkpoint();
      const int64_t previous = next;
      const auto runs = membership.take_tile(batch, index, next, storage);
      Columns<R, 3> coordinates;
      Taps<R, K> taps;
      const int64_t count = gather_tile(grid, batch, runs, {0, 3}, coordinates.matrix());
      gather_tile(grad_output, batch, runs, channels, row_major(grads.data(), width));
      const Range ahead{next, next + std::min(next - previous, 4 * kTile)};
      const std::array next_tile{Lookahead(grid, batch, ahead, {0, 3}, kVectorsInTile<R>),
                                 Lookahead(grad_output, batch, ahead, channels, kVectorsInTile<R>)};
      locate_xyz<false>(coordinates, count, size, sampling, taps);
      with_block_width(width, [&]<int64_t kWidth>() {
        touched_end = scatter<kWidth>(taps, grads.data(), count, slab, touched_end, next_tile);
      });
    }
    const Table owned(slice(grad_input, 4 - slabs.axis, layers), 1);
    if (sparse) {
      write_touched(slab.sums, width, {touched.row(thread), touched_end}, owned, batch, channels);
    } else {
      write_tile(owned, batch, {0, voxels}, channels, row_major(slab.sums, width),
                 worth_streaming(whole.bytes()));
    }
  });
}

void input_gradient(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                    const View& grad_input, const Context& context) {
  with_real_type(grad_input.dtype, [&]<class R>(R) {
    with_taps_per_axis(sampling.interpolation, [&]<int K>() {
      input_gradient_as<R, K>(ConstTable(grad_output, 1), ConstTable(grid, 4), sampling, grad_input,
                              context);
    });
  });
}

}  // namespace
}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::sampling::grid_sample3d {

void input_gradient_on_cpu(const ConstView& grad_output, const ConstView& grid, Sampling sampling,
                           const View& grad_input, const Context& context) {
  VOXOPS_DISPATCH(input_gradient)(grad_output, grid, sampling, grad_input, context);
}

}  // namespace voxops::ops::sampling::grid_sample3d
#endif
