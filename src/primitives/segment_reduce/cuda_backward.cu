// A group takes a row, a column to a lane.
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "primitives/segment_reduce/gradient.h"

namespace voxops::primitives::segment_reduce {
namespace {

using namespace cuda;

template <class R>
__device__ R part_of(const Gradient& job, int64_t segment, int64_t row, int64_t column) {
  if (segment < 0 || segment >= job.of_results.rows()) return 0;
  if (job.winners != nullptr && job.winners[segment * job.of_rows.columns() + column] != row) {
    return 0;
  }
  const R grad = Row(job.of_results, 0, segment).template read<R>(column);
  return job.counts == nullptr ? grad : grad / static_cast<R>(job.counts[segment]);
}

template <class R>
__global__ void collect_gradients(const __grid_constant__ Gradient job, LaneGroups groups) {
  groups.for_each(job.of_rows.rows(), [&](int64_t row) {
#pragma unroll 1  // counting the turns would take a division
    for (int64_t c = groups.lane(); c < job.of_rows.columns(); c += groups.lanes()) {
      R sum = 0;
      for (int64_t list = 0; list < job.segments.batches(); ++list) {
        sum += part_of<R>(job, Row(job.segments, list, row).read_index(0), row, c);
      }
      Row(job.of_rows, 0, row).write(c, sum);
    }
  });
}

}  // namespace

void collect_on_cuda(const Gradient& gradient, const Context& context) {
  const LaneGroups groups(gradient.of_rows.columns());
  with_real_type(gradient.of_rows.dtype(), [&]<class R>(R) {
    launch(context, collect_gradients<R>, groups.tasks(gradient.of_rows.rows()), gradient, groups);
  });
}

}  // namespace voxops::primitives::segment_reduce
