#include <algorithm>
#include <span>

#include "cpu/isa.h"
#include "ops/points/ball_query/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/points/ball_query/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/first_hits-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::ball_query::HWY_NAMESPACE {
namespace {

using namespace geometry::bvh::HWY_NAMESPACE;

template <class R>
void query_balls(const HitSearch& search, Radii radii, const Context& context) {
  find_first_hits<Ball, R>(search, radii, context);
  const int64_t balls = search.regions.total();
  Team(context, balls * search.slots).for_each(balls, [&](int64_t i, int /*thread*/) {
    const std::span hits(search.indices + i * search.slots, search.slots);
    std::ranges::fill(hits.subspan(search.counts[i]), spare_index(search, i));
  });
}

}  // namespace
}  // namespace voxops::ops::points::ball_query::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::points::ball_query {

void query_on_cpu(const HitSearch& search, Radii radii, const Context& context) {
  with_real_type(search.points.table().dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(query_balls<R>)(search, radii, context); });
}

}  // namespace voxops::ops::points::ball_query
#endif
