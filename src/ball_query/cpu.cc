#include <algorithm>
#include <cmath>
#include <span>

#include "ball_query/kernels.h"
#include "runtime/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ball_query/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/first_hits-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

template <class R>
void query_balls(const balls::Query& query, const Context& context) {
  const int64_t centers = query.centers.rows(), balls = query.centers.batches() * centers;
  const auto ball = [&](int64_t i) {
    return Ball<R>(query.centers.row<R, 3>(i / centers, i % centers), query.radii);
  };
  find_first_hits<R>(query.points, ball, {query.indices, query.counts, centers, query.slots},
                     context);
  Team(context, balls * query.slots).for_each(balls, [&](int64_t i, int /*member*/) {
    const std::span hits(query.indices + i * query.slots, query.slots);
    std::ranges::fill(hits.subspan(query.counts[i]), query.counts[i] == 0 ? 0 : int64_t{hits[0]});
  });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void balls::query_on_cpu(const Query& query, const Context& context) {
  with_real_type(query.points.dtype(),
                 [&]<class R>(R) { VOXOPS_DISPATCH(query_balls<R>)(query, context); });
}

}  // namespace voxops
#endif
