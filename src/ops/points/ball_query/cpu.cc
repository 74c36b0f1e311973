#include <algorithm>
#include <cmath>
#include <span>

#include "cpu/isa.h"
#include "cpu/table_io.h"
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
void query_balls(const Query& query, const Context& context) {
  const int64_t centers = query.centers.rows(), balls = query.centers.batches() * centers;
  const auto ball = [&](int64_t i) {
    return Ball<R>(read_row<R, 3>(query.centers, i / centers, i % centers), query.radii);
  };
  find_first_hits<R>(query.points, ball, {query.indices, query.counts, centers, query.slots},
                     context);
  Team(context, balls * query.slots).for_each(balls, [&](int64_t i, int /*thread*/) {
    const std::span hits(query.indices + i * query.slots, query.slots);
    std::ranges::fill(hits.subspan(query.counts[i]), query.counts[i] == 0 ? 0 : int64_t{hits[0]});
  });
}

}  // namespace
}  // namespace voxops::ops::points::ball_query::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::points::ball_query {

void query_on_cpu(const Query& query, const Context& context) {
  with_real_type(query.points.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(query_balls<R>)(query, context); });
}

}  // namespace voxops::ops::points::ball_query
#endif
