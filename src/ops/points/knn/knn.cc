#include "voxops/knn.h"

#include "ops/front_end.h"
#include "ops/points/knn/kernels.h"

namespace voxops {

namespace op = ops::points::knn;

void knn(const ConstView& points, const ConstView& queries, const View& distances,
         const View& indices, const Context& context) {
  const Check check("knn");
  check.cloud_with("queries", points, queries, 3);
  check.fits_int32("points", points.shape, points.shape[1]);
  check.fits_int32("queries", queries.shape, queries.shape[1]);
  const Dims shape{points.shape[0], queries.shape[1], indices.shape[2]};
  check.contiguous_output("indices", indices, DType::kInt64, shape);
  check.contiguous_output("distances", distances, points.dtype, shape);
  if (!ops::needs_kernel({distances, indices}, {}, context)) return;
  const op::Search search{
      {points, 2}, {queries, 2}, {distances, 2}, static_cast<int64_t*>(indices.data)};
  VOXOPS_RETURN_IF_CUDA(context, op::search_on_cuda(search, context));
  op::search_on_cpu(search, context);
}

}  // namespace voxops
