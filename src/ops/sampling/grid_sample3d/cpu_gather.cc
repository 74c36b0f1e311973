// The forward pass and the grid's gradient, which both gather from the volume. Threads share out
// the samples. With one channel the time goes on computing taps, so the order of the tiles hardly
// matters.
#include <algorithm>
#include <span>

#include "base/scratch.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/sampling/grid_sample3d/kernels.h"
#include "ops/sampling/grid_sample3d/source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sampling/grid_sample3d/cpu_gather.cc"
#include <hwy/foreach_target.h>

#include "ops/sampling/grid_sample3d/located-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {
namespace {

template <class R, int K>
void sample_as(const Job& job, const Table& output, const Context& context) {
  const Team team(context, output.elements() * K * K * K);
  const Source source = source_for<R, K>(job, team, context);
  const Spans<R, K, false> spans(job, source, team, context);
  source.for_each_pass([&](const Pass& pass) {
    // Channels are shared out too when there are not enough spans.
    const int64_t all_spans = pass.batches.size() * spans.count();
    const auto groups = Pieces::at_most(team.tasks_wanted() / all_spans, pass.blocks.size());
    team.for_each(groups.count() * all_spans, [&](int64_t task, int thread) {
      const Range group = groups[task / all_spans];
      const int64_t batch = pass.batches.begin + task % all_spans / spans.count();
      const std::span tiles = spans.locate(batch, task % spans.count(), thread);
      Results<R, false> results;
      for (int64_t index = group.begin; index < group.end; ++index) {
        const Block block = source.block(pass, batch, pass.blocks.begin + index);
        for (const auto& tile : tiles) {
          write_tile(output, batch, tile.samples(), block.channels, tile.sample(block, results)[0]);
        }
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
  for (int64_t s = 0; s < count; s += kLanes<D>) {
    const auto unused = mask_like(d, reads_nothing(taps, s));
    for (auto& sum : sums) hn::Store(hn::IfThenZeroElse(unused, hn::Load(d, &sum[s])), d, &sum[s]);
  }
}

template <class R, int K>
void add_block(const Tile<R, K, true>& tile, const Block& block, const ConstTable& grad_output,
               int64_t batch, Columns<R, 3>& sums) {
  const int64_t count = tile.samples().size();
  Columns<R, kMaxBlock> grads;
  read_tile(grad_output, batch, tile.samples(), block.channels, grads.matrix());
  for (int64_t c = 0; c < block.channels.size(); ++c) pad_to_vector(grads[c], count);
  Results<R, true> results;
  const auto slopes = tile.sample(block, results);
  for (int axis = 0; axis < 3; ++axis) {
    add_products(slopes[axis], grads, count, block.channels.size(), sums[axis]);
  }
}

template <class R, int K>
void grid_gradient_as(const Job& job, const ConstTable& grad_output, const Table& grad_grid,
                      const Context& context) {
  const Team team(context, grad_output.elements() * K * K * K);
  const Source source = source_for<R, K>(job, team, context);
  const Spans<R, K, true> spans(job, source, team, context);
  // If a batch element's channels take several passes, its sums are carried from one to the next.
  const bool carried = source.splits_channels();
  const Scratch<R> unrounded(context, carried ? spans.count() : team.size(),
                             spans.tiles_each() * 3 * kTile);
  source.for_each_pass([&](const Pass& pass) {
    team.for_each(pass.batches.size() * spans.count(), [&](int64_t task, int thread) {
      const int64_t batch = pass.batches.begin + task / spans.count();
      const std::span tiles = spans.locate(batch, task % spans.count(), thread);
      auto* sums = reinterpret_cast<Columns<R, 3>*>(unrounded.row(carried ? task : thread));
      if (pass.blocks.begin == 0) std::fill_n(sums, tiles.size(), Columns<R, 3>{});
      for (int64_t index = pass.blocks.begin; index < pass.blocks.end; ++index) {
        const Block block = source.block(pass, batch, index);
        for (size_t i = 0; i < tiles.size(); ++i) {
          add_block(tiles[i], block, grad_output, batch, sums[i]);
        }
      }
      if (pass.blocks.end < source.blocks()) return;
      for (size_t i = 0; i < tiles.size(); ++i) {
        clear_unused(tiles[i].taps(), tiles[i].samples().size(), sums[i]);
        write_tile(grad_grid, batch, tiles[i].samples(), {0, 3}, sums[i].matrix());
      }
    });
  });
}

void sample(const ConstView& input, const ConstView& grid, Sampling sampling, const View& output,
            const Context& context) {
  with_real_type(input.dtype, [&]<class R>(R) {
    with_taps_per_axis(sampling.interpolation, [&]<int K>() {
      sample_as<R, K>({input, {grid, 4}, sampling}, Table(output, 1), context);
    });
  });
}

void grid_gradient(const ConstView& grad_output, const ConstView& input, const ConstView& grid,
                   Sampling sampling, const View& grad_grid, const Context& context) {
  with_real_type(input.dtype, [&]<class R>(R) {
    const auto run = sampling.interpolation == Interpolation::kCubic ? grid_gradient_as<R, 4>
                                                                     : grid_gradient_as<R, 2>;
    run({input, {grid, 4}, sampling}, ConstTable(grad_output, 1), Table(grad_grid, 4), context);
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
