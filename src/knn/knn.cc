#include "voxops/knn.h"

#include "knn/kernels.h"
#include "runtime/backend.h"
#include "runtime/check.h"

namespace voxops {

void knn(const ConstView& points, const ConstView& queries, const View& distances,
         const View& indices, const Context& context) {
  const Check check("knn");
  check.cloud_and("queries", points, queries, 3);
  check.countable("points", points.shape, points.shape[1]);
  check.countable("queries", queries.shape, queries.shape[1]);
  const Dims shape{points.shape[0], queries.shape[1], indices.shape[2]};
  check.contiguous_output("indices", indices, DType::kInt64, shape);
  check.contiguous_output("distances", distances, points.dtype, shape);
  if (indices.empty()) return;
  const neighbours::Search search{
      {points, 2}, {queries, 2}, {distances, 2}, static_cast<int64_t*>(indices.data)};
  VOXOPS_RETURN_IF_CUDA(context, neighbours::search_on_cuda(search, context));
  neighbours::search_on_cpu(search, context);
}

}  // namespace voxops
