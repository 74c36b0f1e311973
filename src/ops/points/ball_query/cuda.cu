#include "geometry/bvh/cuda_first_hits.h"
#include "ops/points/ball_query/kernels.h"

namespace voxops::ops::points::ball_query {
namespace {

using namespace geometry::bvh;

__global__ void fill_spare_slots(const __grid_constant__ HitSearch search, LaneGroups groups) {
  groups.for_each(search.regions.total(), [&](int64_t ball) {
    const int64_t spare = spare_index(search, ball);
    for (int64_t slot = search.counts[ball] + groups.lane(); slot < search.slots;
         slot += groups.lanes()) {
      search.indices[ball * search.slots + slot] = spare;
    }
  });
}

}  // namespace

void query_on_cuda(const HitSearch& search, Radii radii, const Context& context) {
  find_first_hits_on_cuda<Ball>(search, radii, context);
  const LaneGroups groups(search.slots);
  launch(context, fill_spare_slots, groups.tasks(search.regions.total()), search, groups);
}

}  // namespace voxops::ops::points::ball_query
