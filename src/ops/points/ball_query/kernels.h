// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "geometry/ball.h"
#include "geometry/bvh/hit_search.h"
#include "voxops/context.h"

namespace voxops::ops::points::ball_query {

using geometry::Radii;
using geometry::bvh::HitSearch;

// What fills the slots after a ball's hits.
constexpr int64_t spare_index(const HitSearch& search, int64_t ball) {
  return search.counts[ball] > 0 ? search.indices[ball * search.slots]
                                 : search.points.first_index(search.regions.cloud_of(ball));
}

void query_on_cpu(const HitSearch& search, Radii radii, const Context& context);
void query_on_cuda(const HitSearch& search, Radii radii, const Context& context);

}  // namespace voxops::ops::points::ball_query
