// A group takes an output, a channel to a lane.
#include "ops/sparse/sparse_max_pool/kernels.h"

#include "cuda/elements.h"
#include "cuda/launch.h"
#include "primitives/segment_reduce/extremum-inl.h"

namespace voxops::ops::sparse::sparse_max_pool {
namespace {

using namespace primitives::segment_reduce;
using namespace primitives::segment_reduce::HWY_NAMESPACE;

template <class R>
__device__ void pool_window(const Pooling& job, int64_t site, int64_t channel) {
  R best = 0;
  int32_t winner = -1;
  for (int64_t tap = 0; tap < job.sources.taps(); ++tap) {
    const int32_t row = job.sources[tap][site];
    if (!job.sources.names_row(row)) continue;
    const R value = Row(job.features, 0, row).template read<R>(channel);
    if (winner >= 0 && !replaces(hn::ScalableTag<R>(), Extremum::kMax, value, best)) continue;
    best = value;
    winner = row;
  }
  Row(job.output, 0, site).write(channel, best);
  if (job.winners != nullptr) job.winners[site * job.output.columns() + channel] = winner;
}

template <class R>
__global__ void pool_sites(const __grid_constant__ Pooling job, LaneGroups groups) {
  groups.for_each(job.output.rows(), [&](int64_t site) {
#pragma unroll 1  // counting the turns would take a division
    for (int64_t c = groups.lane(); c < job.output.columns(); c += groups.lanes()) {
      pool_window<R>(job, site, c);
    }
  });
}

}  // namespace

void pool_on_cuda(const Pooling& job, const Context& context) {
  const LaneGroups groups(job.output.columns());
  with_real_type(job.output.dtype(), [&]<class R>(R) {
    launch(context, pool_sites<R>, groups.tasks(job.output.rows()), job, groups);
  });
}

}  // namespace voxops::ops::sparse::sparse_max_pool
