#include "ball_query/kernels.h"
#include "geometry/cuda_first_hits.h"

namespace voxops::cuda {
namespace {

__global__ void fill_spare_slots(const __grid_constant__ balls::Query query, Groups groups) {
  groups.for_each(query.centers.batches() * query.centers.rows(), [&](int64_t ball) {
    const int64_t count = query.counts[ball];
    int64_t* hits = query.indices + ball * query.slots;
    for (int64_t slot = count + groups.lane(); slot < query.slots; slot += groups.lanes()) {
      hits[slot] = count == 0 ? 0 : hits[0];
    }
  });
}

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void balls::query_on_cuda(const Query& query, const Context& context) {
  cuda::find_first_hits<Ball>(
      {query.points, query.centers, query.counts, query.indices, query.slots}, query.radii,
      context);
  const cuda::Groups groups(query.slots);
  cuda::launch(context, cuda::fill_spare_slots,
               groups.tasks(query.centers.batches() * query.centers.rows()), query, groups);
}

}  // namespace voxops
