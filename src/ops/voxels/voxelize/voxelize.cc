#include "voxops/voxelize.h"

#include <cmath>
#include <string>

#include "ops/front_end.h"
#include "ops/voxels/voxelize/kernels.h"

namespace voxops {

namespace op = ops::voxels::voxelize;

namespace {

constexpr int64_t kMaxCells = int64_t{1} << 62;

void check_points(const Check& check, const ConstView& points) {
  check.floating("points", points);
  check.shape("points", points, "(N, 3 or more)", {kAny, std::max<int64_t>(points.shape[1], 3)});
}

op::Gridding checked(const Check& check, const ConstView& points, const VoxelSpace& space) {
  check_points(check, points);
  op::Gridding gridding{unbatched(points), space, {}};
  for (int axis = 0; axis < 3; ++axis) {
    const double count = with_real_type(points.dtype, [&]<class R>(R) -> double {
      return std::round((static_cast<R>(space.highest[axis]) - static_cast<R>(space.lowest[axis])) /
                        static_cast<R>(space.size[axis]));
    });
    if (const bool usable = space.size[axis] > 0 && count >= 0 && count <= 0x1p30; !usable) {
      check.bad_value("voxel_size", "be positive, and give 0 to 2^30 voxels to an axis",
                      std::to_string(count) + " voxels");
    }
    gridding.counts[axis] = static_cast<int64_t>(count);
  }
  const Dims counts{gridding.counts[0], gridding.counts[1], gridding.counts[2]};
  if (capped_product({counts[0], counts[1], counts[2]}) >= kMaxCells) {
    check.bad_value("voxel_size", "give fewer than 2^62 voxels", to_string(counts));
  }
  return gridding;
}

}  // namespace

void voxel_coords(const ConstView& points, const VoxelSpace& space, const View& coords,
                  const Context& context) {
  const Check check("voxel_coords");
  const auto gridding = checked(check, points, space);
  check.contiguous_output("coords", coords, DType::kInt64, {points.shape[0], 3});
  if (!ops::needs_kernel({coords}, {}, context)) return;
  auto* to = static_cast<int64_t*>(coords.data);
  VOXOPS_RETURN_IF_CUDA(context, op::coords_on_cuda(gridding, to, context));
  op::coords_on_cpu(gridding, to, context);
}

void assign_voxels(const ConstView& points, const VoxelSpace& space, int64_t max_points,
                   const VoxelLists& lists, const Context& context) {
  const Check check("voxelize");
  const auto gridding = checked(check, points, space);
  const auto output = [&](std::string_view name, const View& view, const Dims& shape) {
    check.contiguous_output(name, view, DType::kInt64, shape);
    return static_cast<int64_t*>(view.data);
  };
  const int64_t max_voxels = lists.counts.shape[0];
  if (max_points < 0 || capped_product({max_voxels, max_points}) >= kMaxCells) {
    check.bad_value("max_points", "not be negative, nor give 2^62 slots",
                    std::to_string(max_points));
  }
  const op::Assignment to{max_points,
                          max_voxels,
                          output("coords", lists.coords, {max_voxels, 3}),
                          output("counts", lists.counts, {max_voxels}),
                          output("slots", lists.slots, {points.shape[0]}),
                          output("total", lists.total, {1})};
  if (!ops::needs_kernel({lists.total}, {points}, context)) return;
  VOXOPS_RETURN_IF_CUDA(context, op::assign_on_cuda(gridding, to, context));
  op::assign_on_cpu(gridding, to, context);
}

void fill_voxels(const ConstView& points, const ConstView& slots, const View& voxels,
                 const Context& context) {
  const Check check("voxelize");
  check_points(check, points);
  check.integer("slots", slots);
  check.shape("slots", slots, {points.shape[0]});
  check.contiguous_output("voxels", voxels, points.dtype, {kAny, kAny, points.shape[1]});
  if (!ops::needs_kernel({voxels}, {points}, context)) return;
  const Table rows = Table(voxels, 2).as_one_batch();
  VOXOPS_RETURN_IF_CUDA(context,
                        op::fill_on_cuda(unbatched(points), unbatched(slots), rows, context));
  op::fill_on_cpu(unbatched(points), unbatched(slots), rows, context);
}

}  // namespace voxops
