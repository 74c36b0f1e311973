#include "voxops/furthest_point_sample.h"

#include "ops/front_end.h"
#include "ops/points/furthest_point_sample/kernels.h"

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
  return {{source, 2}, static_cast<int64_t*>(samples.data), samples.shape[1]};
}

}  // namespace

void furthest_point_sample(const ConstView& points, const View& samples, const Context& context) {
  const Check check("furthest_point_sample");
  check.cloud(points);
  const auto job = checked(check, "points", points, samples);
  if (!ops::needs_kernel({samples}, {}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::sample_on_cuda(job, context));
  op::sample_on_cpu(job, context);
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
