// The forward pass and the grid's gradient, which both gather from the volume. Threads share out
// the samples. With one channel the time goes on computing taps, so the order of the tiles hardly
// matters.
#include <optional>

#include "base/scratch.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/sampling/grid_sample3d/kernels.h"
#include "ops/sampling/grid_sample3d/source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sampling/grid_sample3d/cpu_gather.cc"
#include <hwy/foreach_target.h>

#include "ops/sampling/grid_sample3d/across_channels-inl.h"
#include "ops/sampling/grid_sample3d/across_samples-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {
namespace {

// A tile of samples, located once and then run over any number of blocks.
template <class R, int K, bool kSlopes>
class Tile {
 public:
  Tile(const ConstTable& grid, int64_t batch, Range samples, const Xyz& size, Sampling sampling)
      : count_(samples.size()) {
    Columns<R, 3> coordinates;
    read_tile(grid, batch, samples, {0, 3}, coordinates.matrix());
    prefetch_next_rows(grid, batch, samples);
    locate_xyz<kSlopes>(coordinates, count_, size, sampling, taps_);
  }

  const Taps<R, K>& taps() const { return taps_; }

  // Returns each result as samples x `block.channels`.
  std::array<ConstMatrix, kResults<kSlopes>> sample(const Block& block) {
    with_float_type(block.dtype, [&]<class T>(T) {
      if constexpr (std::is_same_v<Real<T>, R>) {
        if (block.width == 0) {
          return sample_across_samples<T, kSlopes>(block, taps_, count_, results_);
        }
        with_block_width(block.width, [&]<int64_t kWidth>() {
          sample_across_channels<T, kWidth, kSlopes>(block, taps_, count_, results_);
        });
      }
    });
    std::array<ConstMatrix, kResults<kSlopes>> matrices;
    for (int r = 0; r < kResults<kSlopes>; ++r) {
      const Matrix rows{&results_[r], kDType<R>, block.width, 1};
      matrices[r] = block.width == 0 ? results_[r].matrix()
                                     : rows.from(0, block.width - block.channels.size());
    }
    return matrices;
  }

 private:
  int64_t count_;
  Taps<R, K> taps_;
  Results<R, kSlopes> results_;
};

template <class R, int K>
void sample_as(const ConstView& input, const ConstTable& grid, Sampling sampling,
               const Table& output, const Context& context) {
  const Team team(context, output.elements() * K * K * K);
  const Source source(input, grid.rows() * K * K * K, team, context);
  const Pieces tiles{grid.rows(), kTile};
  source.for_each_pass([&](const Pass& pass) {
    // Channels are shared out too when there are not enough tiles.
    const int64_t all_tiles = pass.batches.size() * tiles.count();
    const auto groups = Pieces::at_most(team.tasks_wanted() / all_tiles, pass.blocks.size());
    team.for_each(groups.count() * all_tiles, [&](int64_t task, int /*thread*/) {
      const Range group = groups[task / all_tiles];
      const int64_t batch = pass.batches.begin + task % all_tiles / tiles.count();
      const Range samples = tiles[task % tiles.count()];
      Tile<R, K, false> tile(grid, batch, samples, spatial(input.shape), sampling);
      for (int64_t index = group.begin; index < group.end; ++index) {
        const Block block = source.block(pass, batch, pass.blocks.begin + index);
        write_tile(output, batch, samples, block.channels, tile.sample(block)[0]);
      }
    });
  });
}

// sum += slopes x grads, channel by channel in order.
template <class R>
void add_products(ConstMatrix slopes, const Columns<R, kMaxBlock>& grads, int64_t count,
                  int64_t channels, PerSample<R>& sum) {
  using D = hn::ScalableTag<R>;
  const D d;
  Columns<R, kMaxBlock> transposed;
  if (slopes.column_stride != kTile) {
    copy_matrix(slopes, transposed.matrix(), count, channels);
    for (int64_t c = 0; c < channels; ++c) pad_to_vector(transposed[c], count);
    slopes = transposed.matrix();
  }
  const auto& columns = *static_cast<const Columns<R, kMaxBlock>*>(slopes.data);
  for (int64_t s = 0; s < count; s += kLanes<D>) {
    auto total = hn::Load(d, &sum[s]);
    for (int64_t c = 0; c < channels; ++c) {
      total = hn::MulAdd(hn::Load(d, &columns[c][s]), hn::Load(d, &grads[c][s]), total);
    }
    hn::Store(total, d, &sum[s]);
  }
}

// A sample that reads no voxel has no gradient, even if grad_output is not finite there.
template <class R, int K>
void clear_unused(const Taps<R, K>& taps, int64_t count, Columns<R, 3>& sums) {
  using D = hn::ScalableTag<R>;
  const D d;
  const Int32s<D> ints;
  for (int64_t s = 0; s < count; s += kLanes<D>) {
    auto any_axis = hn::Zero(ints);
    for (const auto& axis : taps) {
      auto every_tap = hn::Set(ints, kDropped);
      for (const auto& index : axis.index) {
        every_tap = hn::And(every_tap, hn::Load(ints, &index[s]));
      }
      any_axis = hn::Or(any_axis, every_tap);
    }
    const auto unused = mask_like(d, hn::Eq(any_axis, hn::Set(ints, kDropped)));
    for (auto& sum : sums) hn::Store(hn::IfThenZeroElse(unused, hn::Load(d, &sum[s])), d, &sum[s]);
  }
}

template <class R, int K>
void grid_gradient_as(const ConstTable& grad_output, const ConstView& input, const ConstTable& grid,
                      Sampling sampling, const Table& grad_grid, const Context& context) {
  const Team team(context, grad_output.elements() * K * K * K);
  const Source source(input, grid.rows() * K * K * K, team, context);
  const Pieces tiles{grid.rows(), kTile};
  // Unrounded sums, carried from one pass over a batch element's channels to the next.
  const Scratch<R> carried(context, source.splits_channels() ? tiles.count() : 0, 3 * kTile);
  source.for_each_pass([&](const Pass& pass) {
    team.for_each(pass.batches.size() * tiles.count(), [&](int64_t task, int /*thread*/) {
      const int64_t batch = pass.batches.begin + task / tiles.count();
      const Range samples = tiles[task % tiles.count()];
      const int64_t count = samples.size();
      Tile<R, K, true> tile(grid, batch, samples, spatial(input.shape), sampling);

      Columns<R, 3> local;
      auto& sums =
          source.splits_channels() ? *reinterpret_cast<Columns<R, 3>*>(carried.row(task)) : local;
      if (pass.blocks.begin == 0) sums = {};
      for (int64_t index = pass.blocks.begin; index < pass.blocks.end; ++index) {
        const Block block = source.block(pass, batch, index);
        Columns<R, kMaxBlock> grads;
        read_tile(grad_output, batch, samples, block.channels, grads.matrix());
        for (int64_t c = 0; c < block.channels.size(); ++c) pad_to_vector(grads[c], count);
        const auto slopes = tile.sample(block);
        for (int axis = 0; axis < 3; ++axis) {
          add_products(slopes[axis], grads, count, block.channels.size(), sums[axis]);
        }
      }
      if (pass.blocks.end < source.blocks()) return;
      clear_unused(tile.taps(), count, sums);
      write_tile(grad_grid, batch, samples, {0, 3}, sums.matrix());
    });
  });
}

void sample(const ConstView& input, const ConstView& grid, Sampling sampling, const View& output,
            const Context& context) {
  with_real_type(input.dtype, [&]<class R>(R) {
    with_taps_per_axis(sampling.interpolation, [&]<int K>() {
      sample_as<R, K>(input, ConstTable(grid, 4), sampling, Table(output, 1), context);
    });
  });
}

void grid_gradient(const ConstView& grad_output, const ConstView& input, const ConstView& grid,
                   Sampling sampling, const View& grad_grid, const Context& context) {
  with_real_type(input.dtype, [&]<class R>(R) {
    const auto run = sampling.interpolation == Interpolation::kCubic ? grid_gradient_as<R, 4>
                                                                     : grid_gradient_as<R, 2>;
    run(ConstTable(grad_output, 1), input, ConstTable(grid, 4), sampling, Table(grad_grid, 4),
        context);
  });
}

}  // namespace
}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::sampling::grid_sample3d {

void sample_on_cpu(const ConstView& input, const ConstView& grid, Sampling sampling,
                   const View& output, const Context& context) {
  VOXOPS_DISPATCH(sample)(input, grid, sampling, output, context);
}

void grid_gradient_on_cpu(const ConstView& grad_output, const ConstView& input,
                          const ConstView& grid, Sampling sampling, const View& grad_grid,
                          const Context& context) {
  VOXOPS_DISPATCH(grid_gradient)(grad_output, input, grid, sampling, grad_grid, context);
}

}  // namespace voxops::ops::sampling::grid_sample3d
#endif
