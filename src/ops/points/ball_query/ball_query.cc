#include "voxops/ball_query.h"

#include <string>

#include "ops/front_end.h"
#include "ops/points/ball_query/kernels.h"
#include "ops/stacked.h"

namespace voxops {

namespace op = ops::points::ball_query;

namespace {

op::Radii checked_radii(const Check& check, double min_radius, double radius) {
  if (const bool usable = radius >= 0; !usable) {
    check.bad_value("radius", "be at least 0", std::to_string(radius));
  }
  if (const bool ordered = 0 <= min_radius && min_radius <= radius; !ordered) {
    check.bad_value("min_radius", "lie between 0 and radius, " + std::to_string(radius),
                    std::to_string(min_radius));
  }
  return {min_radius, radius};
}

void query(const Clouds& points, const Clouds& centers, op::Radii radii, const View& indices,
           const View& counts, const Context& context) {
  if (!ops::needs_kernel({indices, counts}, {indices}, context)) return;
  const op::HitSearch search{points, centers, static_cast<int64_t*>(counts.data),
                             static_cast<int64_t*>(indices.data),
                             indices.shape[indices.shape.rank() - 1]};
  VOXOPS_RETURN_IF_CUDA(context, op::query_on_cuda(search, radii, context));
  op::query_on_cpu(search, radii, context);
}

}  // namespace

void ball_query(const ConstView& points, const ConstView& centers, double min_radius, double radius,
                const View& indices, const View& counts, const Context& context) {
  const Check check("ball_query");
  check.cloud(points);
  check.beside("centers", centers, 3, points);
  const op::Radii radii = checked_radii(check, min_radius, radius);
  const int64_t batches = points.shape[0], slots = indices.shape[2];
  check.contiguous_output("indices", indices, DType::kInt64, {batches, centers.shape[1], slots});
  check.contiguous_output("counts", counts, DType::kInt64, {batches, centers.shape[1]});
  query(Clouds(points), Clouds(centers), radii, indices, counts, context);
}

void ball_query_stacked(const Stacked& points, const Stacked& centers, double min_radius,
                        double radius, const View& indices, const View& counts,
                        const Context& context) {
  const Check check("ball_query_stacked");
  const Clouds clouds = ops::checked_stack(check, "points", points, 3, context);
  const Clouds balls = ops::checked_stack_beside(check, "centers", centers, 3, points, context);
  const op::Radii radii = checked_radii(check, min_radius, radius);
  check.contiguous_output("indices", indices, DType::kInt64, {balls.total(), indices.shape[1]});
  check.contiguous_output("counts", counts, DType::kInt64, {balls.total()});
  query(clouds, balls, radii, indices, counts, context);
}

}  // namespace voxops
