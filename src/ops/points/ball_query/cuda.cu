#include "geometry/bvh/cuda_first_hits.h"
#include "ops/points/ball_query/kernels.h"

namespace voxops::ops::points::ball_query {
namespace {

using namespace geometry::bvh;

__global__ void fill_spare_slots(const __grid_constant__ Query query, LaneGroups groups) {
  groups.for_each(query.centers.batches() * query.centers.rows(), [&](int64_t ball) {
    const int64_t count = query.counts[ball];
    int64_t* hits = query.indices + ball * query.slots;
    for (int64_t slot = count + groups.lane(); slot < query.slots; slot += groups.lanes()) {
      hits[slot] = count == 0 ? 0 : hits[0];
    }
  });
}

}  // namespace

void query_on_cuda(const Query& query, const Context& context) {
  find_first_hits_on_cuda<Ball>(
      {query.points, query.centers, query.counts, query.indices, query.slots}, query.radii,
      context);
  const LaneGroups groups(query.slots);
  launch(context, fill_spare_slots, groups.tasks(query.centers.batches() * query.centers.rows()),
         query, groups);
}

}  // namespace voxops::ops::points::ball_query
