// The forward pass. Threads share out the samples.
#include <span>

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

void sample(const ConstView& input, const ConstView& grid, Sampling sampling, const View& output,
            const Context& context) {
  with_real_type(input.dtype, [&]<class R>(R) {
    with_taps_per_axis(sampling.interpolation, [&]<int K>() {
      sample_as<R, K>({input, {grid, 4}, sampling}, Table(output, 1), context);
    });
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

}  // namespace voxops::ops::sampling::grid_sample3d
#endif
