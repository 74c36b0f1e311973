#include "voxops/voxel_pool.h"

#include <string>

#include "ops/front_end.h"
#include "ops/pooling/voxel_pool/kernels.h"

namespace voxops {

namespace op = ops::pooling::voxel_pool;

namespace {

template <class Void>
BasicTable<Void> points_of(const BasicView<Void>& view) {
  return {view, view.shape.rank() - 1};
}

// Returns the pooled shape.
Dims check_points(const Check& check, const ConstView& coords, std::string_view name,
                  const ConstView& features, const VoxelGrid& grid) {
  check.integer("coords", coords);
  check.floating(name, features);
  check.shape("coords", coords, coords.shape);
  check.shape(name, features, features.shape);
  if (coords.shape.rank() < 2 || points_of(coords).columns() != 3) {
    check.bad_value("coords", "have shape (B, ..., 3)", to_string(coords.shape));
  }
  if (features.shape.rank() < 2 || features.shape[0] != coords.shape[0] ||
      points_of(features).rows() != points_of(coords).rows()) {
    check.bad_value(name, "have a row for each point of coords " + to_string(coords.shape),
                    to_string(features.shape));
  }
  check.not_negative("grid", {grid.x, grid.y, grid.z});
  const int64_t channels = points_of(features).columns();
  return grid.keep_z ? Dims{coords.shape[0], channels, grid.z, grid.y, grid.x}
                     : Dims{coords.shape[0], channels, grid.y, grid.x};
}

}  // namespace

void voxel_pool(const ConstView& coords, const ConstView& features, const VoxelGrid& grid,
                const View& output, const Context& context) {
  const Check check("voxel_pool");
  check.output("output", output, features.dtype,
               check_points(check, coords, "features", features, grid));
  if (!ops::needs_kernel({output}, {features}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context,
                        op::pool_on_cuda(points_of(coords), features, grid, {output, 1}, context));

  op::pool_on_cpu(points_of(coords), points_of(features), grid, Table(output, 1), context);
}

void voxel_pool_backward(const ConstView& grad_output, const ConstView& coords,
                         const VoxelGrid& grid, const View& grad_features, const Context& context) {
  const Check check("voxel_pool_backward");
  check.shape("grad_output", grad_output,
              check_points(check, coords, "grad_features", grad_features, grid));
  check.contiguous_output("grad_features", grad_features, grad_output.dtype, grad_features.shape);
  if (!ops::needs_kernel({grad_features}, {grad_output}, context)) return;
  VOXOPS_RETURN_IF_CUDA(
      context, op::gradient_on_cuda(grad_output, points_of(coords), grid, grad_features, context));

  op::gradient_on_cpu(ConstTable(grad_output, 1), points_of(coords), grid, points_of(grad_features),
                      context);
}

}  // namespace voxops
