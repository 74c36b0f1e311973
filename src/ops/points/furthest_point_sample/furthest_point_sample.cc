#include "voxops/furthest_point_sample.h"

#include <string>

#include "ops/front_end.h"
#include "ops/points/furthest_point_sample/kernels.h"
#include "ops/stacked.h"

namespace voxops {

namespace op = ops::points::furthest_point_sample;

namespace {

op::Sampling checked(const Check& check, std::string_view name, const ConstView& source,
                     const View& samples) {
  check.fits_int32(name, source.shape, source.shape[1]);
  check.contiguous_output("samples", samples, DType::kInt64, {source.shape[0], kAny});
  if (source.empty() && !samples.empty()) {
    check.bad_value(name, "hold a point to sample", to_string(source.shape));
  }
  return {Clouds(source), static_cast<int64_t*>(samples.data), samples.shape[1]};
}

void sample(const op::Sampling& job, const View& samples, const Context& context) {
  if (!ops::needs_kernel({samples}, {}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::sample_on_cuda(job, context));
  op::sample_on_cpu(job, context);
}

}  // namespace

void furthest_point_sample(const ConstView& points, const View& samples, const Context& context) {
  const Check check("furthest_point_sample");
  check.cloud(points);
  sample(checked(check, "points", points, samples), samples, context);
}

void furthest_point_sample_stacked(const Stacked& points, const View& samples,
                                   const Context& context) {
  const Check check("furthest_point_sample_stacked");
  const Clouds clouds = ops::checked_stack(check, "points", points, 3, context);
  check.contiguous_output("samples", samples, DType::kInt64, {clouds.count(), kAny});
  for (int64_t cloud = 0; cloud < clouds.count() && !samples.empty() && !context.cuda; ++cloud) {
    if (clouds.rows(cloud).size() > 0) continue;
    check.bad_value("points", "hold a point to sample in each cloud",
                    "none in cloud " + std::to_string(cloud));
  }
  sample({clouds, static_cast<int64_t*>(samples.data), samples.shape[1]}, samples, context);
}

void furthest_point_sample_by_distances(const ConstView& distances, const View& samples,
                                        const Context& context) {
  const Check check("furthest_point_sample_by_distances");
  check.floating("distances", distances);
  check.shape("distances", distances, "(B, N, N)", {kAny, kAny, distances.shape[1]});
  const auto job = checked(check, "distances", distances, samples);
  if (!ops::needs_kernel({samples}, {}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::sample_matrix_on_cuda(job, context));
  op::sample_matrix_on_cpu(job, context);
}

}  // namespace voxops
