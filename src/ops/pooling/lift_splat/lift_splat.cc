#include "voxops/lift_splat.h"

#include <string>

#include "ops/front_end.h"
#include "ops/pooling/lift_splat/kernels.h"
#include "primitives/spmm/spmm.h"

namespace voxops {

namespace op = ops::pooling::lift_splat;
namespace spmm = primitives::spmm;

namespace {

// As a CSR pattern of `count` rows, with a nonzero for each of the `points`.
template <class Void>
primitives::csr::BasicCsr<Void> checked(const Check& check, const std::string& name,
                                        const BasicPointLists<Void>& lists, int64_t batches,
                                        int64_t count, int64_t points) {
  const auto part = [&](const std::string& field, const ConstView& view, int64_t size) {
    check.dtype(field, view, DType::kInt32);
    check.shape(field, view, view.shape);
    if (view.shape.rank() < 1 || view.shape[0] != batches || per_batch(view.shape) != size) {
      check.bad_value(field, "flatten to " + to_string({batches, size}), to_string(view.shape));
    }
    check.contiguous(field, view);
  };
  check.fits_int32(name + ".ends", lists.ends.shape, count);
  check.fits_int32(name + ".entries", lists.entries.shape, points);
  part(name + ".ends", lists.ends, count);
  part(name + ".entries", lists.entries, 2 * points);
  return {lists.ends.data, lists.entries.data, batches, count, points};
}

// Returns the shape that `grid`, the output or its gradient, must have.
Dims check_factors(const Check& check, const ConstView& depth, const ConstView& features,
                   std::string_view name, const ConstView& grid) {
  check.floating("depth", depth);
  check.dtype("features", features, depth.dtype);
  check.shape("depth", depth, "(B, cams, D, H, W)", {kAny, kAny, kAny, kAny, kAny});
  check.shape("features", features, "(B, cams, C, H, W) with depth's B",
              {depth.shape[0], kAny, kAny, kAny, kAny});
  if (grid.shape.rank() < 2) check.bad_value(name, "have shape (B, C, ...)", to_string(grid.shape));
  Dims shape = grid.shape;
  shape[0] = depth.shape[0];
  shape[1] = features.shape[2];
  return shape;
}

}  // namespace

void splat_plan(const ConstView& coords, const VoxelGrid& grid, const PointLists& by_cell,
                const PointLists& by_pixel, const Context& context) {
  const Check check("splat_plan");
  check.integer("coords", coords);
  check.shape("coords", coords, "(B, cams, D, H, W, 3)", {kAny, kAny, kAny, kAny, kAny, 3});
  check.not_negative("grid", {grid.x, grid.y, grid.z});
  const Dims& shape = coords.shape;
  const ConstTable table(coords, 5);
  const int64_t camera_pixels = shape[3] * shape[4];
  const int64_t count = capped_product({grid.keep_z ? grid.z : 1, grid.y, grid.x});
  const auto cells = checked(check, "by_cell", by_cell, shape[0], count, table.rows());
  const auto pixels =
      checked(check, "by_pixel", by_pixel, shape[0], shape[1] * camera_pixels, table.rows());
  if (!ops::needs_kernel({by_cell.ends, by_cell.entries, by_pixel.ends}, {coords}, context)) return;
  const op::Frustum frustum{static_cast<int32_t>(shape[2]), static_cast<int32_t>(camera_pixels)};
  const op::Plan plan{table, grid, frustum, cells, pixels};
  VOXOPS_RETURN_IF_CUDA(context, op::plan_on_cuda(plan, context));
  op::plan_on_cpu(plan, context);
}

void list_points(const ConstView& owners, const ConstView& partners, const PointLists& lists,
                 const Context& context) {
  const Check check("list_points");
  check.integer("owners", owners);
  check.integer("partners", partners);
  check.shape("owners", owners, "(B, N)", {kAny, kAny});
  check.shape("partners", partners, owners.shape);
  const auto to =
      checked(check, "lists", lists, owners.shape[0], per_batch(lists.ends.shape), owners.shape[1]);
  if (!ops::needs_kernel({lists.ends, lists.entries}, {owners}, context)) return;
  const op::Coo coo{ConstTable(owners), ConstTable(partners)};
  VOXOPS_RETURN_IF_CUDA(context, op::compress_on_cuda(coo, to, context));
  op::compress_on_cpu(coo, to, context);
}

void lift_splat(const ConstView& depth, const ConstView& features, const ConstPointLists& by_cell,
                const View& output, const Context& context) {
  const Check check("lift_splat");
  check.output("output", output, depth.dtype,
               check_factors(check, depth, features, "output", output));
  const auto pattern = checked(check, "by_cell", by_cell, depth.shape[0], Table(output, 1).rows(),
                               per_batch(depth.shape));
  if (!ops::needs_kernel({output}, {depth, features}, context)) return;
  const spmm::Product job{pattern, ConstTable(depth), {features, 2}, {output, 1}};
  VOXOPS_RETURN_IF_CUDA(context, spmm::multiply_on_cuda(job, context));
  spmm::multiply_on_cpu(job, context);
}

void lift_splat_backward(const ConstView& grad_output, const ConstView& depth,
                         const ConstView& features, const ConstPointLists& by_pixel,
                         const std::optional<View>& grad_depth,
                         const std::optional<View>& grad_features, const Context& context) {
  const Check check("lift_splat_backward");
  check.shape("grad_output", grad_output,
              check_factors(check, depth, features, "grad_output", grad_output));
  check.dtype("grad_output", grad_output, depth.dtype);
  if (grad_depth) check.contiguous_output("grad_depth", *grad_depth, depth.dtype, depth.shape);
  if (grad_features) check.output("grad_features", *grad_features, depth.dtype, features.shape);
  const auto transpose = checked(check, "by_pixel", by_pixel, depth.shape[0],
                                 ConstTable(features, 2).rows(), per_batch(depth.shape));
  if (!ops::needs_kernel({grad_depth, grad_features}, {grad_output, depth, features}, context)) {
    return;
  }
  const spmm::ProductGradients job{
      transpose,     {grad_output, 1},        ConstTable(depth),
      {features, 2}, table_of(grad_depth, 0), table_of(grad_features, 2)};
  VOXOPS_RETURN_IF_CUDA(context, spmm::gradients_on_cuda(job, context));
  spmm::gradients_on_cpu(job, context);
}

}  // namespace voxops
