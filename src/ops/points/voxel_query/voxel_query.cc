#include "voxops/voxel_query.h"

#include <algorithm>
#include <string>

#include "ops/front_end.h"
#include "ops/points/voxel_query/kernels.h"

namespace voxops {

namespace op = ops::points::voxel_query;

void voxel_query(const ConstView& points, const ConstView& centers, const ConstView& cells,
                 const ConstView& table, const VoxelNeighbourhood& neighbourhood,
                 const View& indices, const View& counts, const Context& context) {
  const Check check("voxel_query");
  check.floating("points", points);
  check.shape("points", points, "(N, 3)", {kAny, 3});
  check.same_compute_type("centers", centers, points.dtype);
  check.shape("centers", centers, "(M, 3)", {kAny, 3});
  check.integer("cells", cells);
  check.shape("cells", cells, {centers.shape[0], 4});
  check.integer("table", table);
  check.shape("table", table, "(B, Z, Y, X)", {kAny, kAny, kAny, kAny});
  const Dims &shape = table.shape, &strides = table.strides;
  check.fits_int32("table", shape, shape[1] * shape[2]);
  const auto [radius, reach] = neighbourhood;
  if (const bool usable = radius >= 0; !usable) {
    check.bad_value("radius", "be at least 0", std::to_string(radius));
  }
  if (std::ranges::min(reach) < 0 || std::ranges::max(reach) >= int64_t{1} << 31) {
    check.bad_value("reach", "lie in [0, 2^31)", to_string(Dims(reach)));
  }
  check.contiguous_output("indices", indices, DType::kInt64, {centers.shape[0], kAny});
  check.contiguous_output("counts", counts, DType::kInt64, {centers.shape[0]});
  if (!ops::needs_kernel({indices, counts}, {indices, points, table}, context)) return;
  const op::Query query{.points = unbatched(points),
                        .centers = unbatched(centers),
                        .cells = unbatched(cells),
                        .table = table.data,
                        .table_type = table.dtype,
                        .table_shape = {shape[0], shape[1], shape[2], shape[3]},
                        .table_strides = {strides[0], strides[1], strides[2], strides[3]},
                        .around = neighbourhood,
                        .indices = static_cast<int64_t*>(indices.data),
                        .counts = static_cast<int64_t*>(counts.data),
                        .slots = indices.shape[1]};
  VOXOPS_RETURN_IF_CUDA(context, op::query_on_cuda(query, context));
  op::query_on_cpu(query, context);
}

}  // namespace voxops
