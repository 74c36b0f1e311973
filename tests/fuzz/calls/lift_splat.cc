#include "voxops/lift_splat.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

Dims draw_frustum(Trial& t) { return {t.size(3), t.size(6), t.size(40), t.size(16), t.size(44)}; }

PointLists empty_lists(Trial& t, int64_t batches, int64_t lists, int64_t points) {
  return {t.output(kInt32, {batches, lists}), t.output(kInt32, {batches, points, 2})};
}

void call_splat_plan(Trial& t) {
  const VoxelGrid grid = draw_grid(t);
  const Dims rig = draw_frustum(t);
  const auto coords = draw_coords(t, {rig[0], rig[1], rig[2], rig[3], rig[4], 3}, grid);
  const auto by_cell = empty_lists(t, rig[0], per_batch(pooled_shape(1, 1, grid)), per_batch(rig));
  const auto by_pixel = empty_lists(t, rig[0], times(rig[1], rig[3], rig[4]), per_batch(rig));
  t.call([&](const Context& c) { splat_plan(coords, grid, by_cell, by_pixel, c); });
}

void call_list_points(Trial& t) {
  const int64_t batches = t.size(4), points = t.size(40000), count = t.size(3000);
  const auto owners = t.input(t.index_type(), {batches, points}, below(count));
  const auto partners = t.input(t.index_type(), {batches, points}, below(100));
  const auto lists = empty_lists(t, batches, count, points);
  t.call([&](const Context& c) { list_points(owners, partners, lists, c); });
}

template <bool kBackward>
void call_lift_splat(Trial& t) {
  const Dims rig = draw_frustum(t), maps{rig[0], rig[1], t.size(150), rig[3], rig[4]};
  const Dims pooled = pooled_shape(rig[0], maps[2], draw_grid(t));
  const int64_t points = per_batch(rig), pixels = times(rig[1], rig[3], rig[4]);
  const int64_t cells = times(pooled[2], pooled[3], pooled.rank() == 5 ? pooled[4] : 1);
  const DType dtype = t.float_type();
  const auto depth = t.input(dtype, rig), features = t.input(dtype, maps, {}, Reads::kSome);
  const Values entries = below(t.draw().among({points, pixels, std::max<int64_t>(cells, 0)}));
  const ConstPointLists lists{
      t.input(kInt32, {rig[0], kBackward ? pixels : cells}, below(points), Reads::kAll,
              kContiguous),
      t.input(kInt32, {rig[0], points, 2}, entries, Reads::kAll, kContiguous)};
  if (!kBackward) {
    const auto output = t.output(dtype, pooled, kAnyStrides);
    return t.call([&](const Context& c) { lift_splat(depth, features, lists, output, c); });
  }
  const auto grad = t.input(dtype, pooled, {}, Reads::kSome);
  const auto grad_depth = t.optional_output(dtype, rig, kContiguous);
  const auto grad_features = t.optional_output(dtype, maps, kAnyStrides);
  if (grad_depth) t.let_tasks_collide();
  t.call([&](const Context& c) {
    lift_splat_backward(grad, depth, features, lists, grad_depth, grad_features, c);
  });
}

const EntryPoint kLiftSplat("lift_splat", call_lift_splat<false>);
const EntryPoint kLiftSplatBackward("lift_splat_backward", call_lift_splat<true>);
const EntryPoint kListPoints("list_points", call_list_points);
const EntryPoint kSplatPlan("splat_plan", call_splat_plan);

}  // namespace
}  // namespace voxops::fuzz
