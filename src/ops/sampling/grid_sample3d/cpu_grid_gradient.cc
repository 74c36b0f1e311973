// The grid's gradient, which gathers slopes as the forward pass gathers values.
#include <span>

#include "base/scratch.h"
#include "cpu/isa.h"
#include "cpu/lookahead.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/sampling/grid_sample3d/kernels.h"
#include "ops/sampling/grid_sample3d/source.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sampling/grid_sample3d/cpu_grid_gradient.cc"
#include <hwy/foreach_target.h>

#include "ops/sampling/grid_sample3d/located-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {
namespace {

// sum += slopes x grads, channel by channel in order. The first channel starts the sum.
template <class R>
void add_products(ConstMatrix slopes, const Columns<R, kMaxBlock>& grads, int64_t count,
                  Range channels, PerSample<R>& sum) {
  using D = hn::ScalableTag<R>;
  const D d;
  Columns<R, kMaxBlock> transposed;
  if (slopes.column_stride != kTile) {
    copy_matrix(slopes, transposed.matrix(), count, channels.size());
    for (int64_t c = 0; c < channels.size(); ++c) pad_to_vector(transposed[c], count);
    slopes = transposed.matrix();
  }
  const auto& columns = *static_cast<const Columns<R, kMaxBlock>*>(slopes.data);
  for (int64_t s = 0; s < count; s += kLanes<D>) {
    auto total = channels.begin == 0 ? hn::Zero(d) : hn::Load(d, &sum[s]);
    for (int64_t c = 0; c < channels.size(); ++c) {
      total = hn::MulAdd(hn::Load(d, &columns[c][s]), hn::Load(d, &grads[c][s]), total);
    }
    hn::Store(total, d, &sum[s]);
  }
}

// Applies the factor that `interpolate` leaves out of linear slopes. A sample that reads no voxel
// has no gradient, even if grad_output is not finite there.
template <class R, int K>
void finish(const Taps<R, K>& taps, int64_t count, Columns<R, 3>& sums) {
  using D = hn::ScalableTag<R>;
  const D d;
  for (int64_t s = 0; s < count; s += kLanes<D>) {
    const auto unused = mask_like(d, reads_nothing(taps, s));
    for (int axis = 0; axis < 3; ++axis) {
      auto sum = hn::Load(d, &sums[axis][s]);
      if constexpr (K == 2) sum *= hn::Load(d, &taps[axis].slope[1][s]);
      hn::Store(hn::IfThenZeroElse(unused, sum), d, &sums[axis][s]);
    }
  }
}

template <class R, int K>
void add_block(const Tile<R, K, true>& tile, const Block& block, const ConstTable& grad_output,
               int64_t batch, Columns<R, 3>& sums) {
  const int64_t count = tile.samples().size();
  Results<R, true> results;
  const auto slopes = tile.sample(
      block, results, {grad_output, batch, tile.samples(), block.channels, kVectorsInTile<R> / 2});
  Columns<R, kMaxBlock> grads;
  read_tile(grad_output, batch, tile.samples(), block.channels, grads.matrix());
  for (int64_t c = 0; c < block.channels.size(); ++c) pad_to_vector(grads[c], count);
  for (int axis = 0; axis < 3; ++axis) {
    add_products(slopes[axis], grads, count, block.channels, sums[axis]);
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
      for (int64_t index = pass.blocks.begin; index < pass.blocks.end; ++index) {
        const Block block = source.block(pass, batch, index);
        for (size_t i = 0; i < tiles.size(); ++i) {
          add_block(tiles[i], block, grad_output, batch, sums[i]);
        }
      }
      if (pass.blocks.end < source.blocks()) return;
      for (size_t i = 0; i < tiles.size(); ++i) {
        finish(tiles[i].taps(), tiles[i].samples().size(), sums[i]);
        write_tile(grad_grid, batch, tiles[i].samples(), {0, 3}, sums[i].matrix());
      }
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

void grid_gradient_on_cpu(const ConstView& grad_output, const ConstView& input,
                          const ConstView& grid, Sampling sampling, const View& grad_grid,
                          const Context& context) {
  VOXOPS_DISPATCH(grid_gradient)(grad_output, input, grid, sampling, grad_grid, context);
}

}  // namespace voxops::ops::sampling::grid_sample3d
#endif
