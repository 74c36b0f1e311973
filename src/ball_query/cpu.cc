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
  const int64_t centers = query.centers.rows(), tasks = query.centers.batches() * centers;
  const Team team(context, tasks * (256 + query.slots));
  const auto ball = [&](int64_t batch, int64_t i) {
    return Ball<R>(query.centers.row<R, 3>(batch, i), query.radii);
  };
  const FirstHits<R> search(query.points, centers, ball, query.slots, team, context);
  team.for_each(tasks, [&](int64_t task, int member) {
    const int64_t batch = task / centers;
    const std::span hits(query.indices + task * query.slots, query.slots);
    const int64_t count = search.find(batch, ball(batch, task % centers), hits, member);
    std::ranges::fill(hits.subspan(count), count == 0 ? 0 : int64_t{hits[0]});
    query.counts[task] = count;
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
