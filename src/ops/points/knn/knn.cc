#include "voxops/knn.h"

#include "ops/front_end.h"
#include "ops/points/knn/kernels.h"
#include "ops/stacked.h"

namespace voxops {

namespace op = ops::points::knn;

namespace {

void find(const Check& check, const Clouds& points, const Clouds& queries, const Dims& shape,
          const View& distances, const View& indices, const Context& context) {
  check.contiguous_output("indices", indices, DType::kInt64, shape);
  check.contiguous_output("distances", distances, points.table().dtype(), shape);
  if (!ops::needs_kernel({distances, indices}, {}, context)) return;
  const View rows(distances.data, distances.dtype, {queries.total(), shape[shape.rank() - 1]});
  const op::Search search{points, queries, unbatched(rows), static_cast<int64_t*>(indices.data)};
  VOXOPS_RETURN_IF_CUDA(context, op::search_on_cuda(search, context));
  op::search_on_cpu(search, context);
}

}  // namespace

void knn(const ConstView& points, const ConstView& queries, const View& distances,
         const View& indices, const Context& context) {
  const Check check("knn");
  check.cloud(points, kAny);
  check.beside("queries", queries, points.shape[2], points);
  check.fits_int32("points", points.shape, points.shape[1]);
  check.fits_int32("queries", queries.shape, queries.shape[1]);
  find(check, Clouds(points), Clouds(queries),
       {points.shape[0], queries.shape[1], indices.shape[2]}, distances, indices, context);
}

void knn_stacked(const Stacked& points, const Stacked& queries, const View& distances,
                 const View& indices, const Context& context) {
  const Check check("knn_stacked");
  const Clouds clouds = ops::checked_stack(check, "points", points, kAny, context);
  const Clouds asked =
      ops::checked_stack_beside(check, "queries", queries, points.rows.shape[1], points, context);
  find(check, clouds, asked, {asked.total(), indices.shape[1]}, distances, indices, context);
}

}  // namespace voxops
