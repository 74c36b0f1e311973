#include "voxops/ball_query.h"

#include <string>

#include "ops/front_end.h"
#include "ops/points/ball_query/kernels.h"

namespace voxops {

namespace op = ops::points::ball_query;

void ball_query(const ConstView& points, const ConstView& centers, double min_radius, double radius,
                const View& indices, const View& counts, const Context& context) {
  const Check check("ball_query");
  check.cloud_with("centers", points, centers, 3);
  if (const bool ordered = 0 <= min_radius && min_radius <= radius; !ordered) {
    check.bad_value("min_radius", "lie between 0 and radius, " + std::to_string(radius),
                    std::to_string(min_radius));
  }
  const int64_t batches = points.shape[0], slots = indices.shape[2];
  check.contiguous_output("indices", indices, DType::kInt64, {batches, centers.shape[1], slots});
  check.contiguous_output("counts", counts, DType::kInt64, {batches, centers.shape[1]});
  if (!ops::needs_kernel({indices, counts}, {points, indices}, context)) return;
  const op::Query query{{points, 2},
                        {centers, 2},
                        {min_radius, radius},
                        static_cast<int64_t*>(indices.data),
                        static_cast<int64_t*>(counts.data),
                        slots};
  VOXOPS_RETURN_IF_CUDA(context, op::query_on_cuda(query, context));
  op::query_on_cpu(query, context);
}

}  // namespace voxops
