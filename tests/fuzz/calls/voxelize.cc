#include "voxops/voxelize.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

VoxelSpace draw_space(Trial& t) {
  VoxelSpace space{};
  for (int axis = 0; axis < 3; ++axis) {
    space.size[axis] = t.number({1, 0.1, 4, 1e-4});
    space.lowest[axis] = t.number({0, -1, 2});
    space.highest[axis] = t.number({8, 5, 2.5, 100});
  }
  return space;
}

template <bool kAssign>
void call_voxelizing(Trial& t) {
  const VoxelSpace space = draw_space(t);
  const int64_t count = t.size(60000), columns = plus_three(t.size(4)) - 1;
  const auto points = t.input(t.float_type(), {count, columns}, kPlaces, Reads::kSome);
  if (!kAssign) {
    const auto coords = t.output(kInt64, {count, 3});
    return t.call([&](const Context& c) { voxel_coords(points, space, coords, c); });
  }
  const int64_t voxels = t.size(5000), max_points = t.count(40);
  const VoxelLists lists{t.output(kInt64, {voxels, 3}), t.output(kInt64, {voxels}),
                         t.output(kInt64, {count}), t.output(kInt64, {1})};
  t.call([&](const Context& c) { assign_voxels(points, space, max_points, lists, c); });
}

void call_fill_voxels(Trial& t) {
  const Dims shape{t.size(5000), t.size(40), plus_three(t.size(20)) - 1};
  const int64_t count = t.size(60000);
  const auto points = t.input(t.float_type(), {count, shape[2]});
  Values values = below(times(shape[0], shape[1]));
  values.counting = !t.errs_one_in(2);
  if (!values.counting) t.let_tasks_collide();
  const auto slots = t.input(t.index_type(), {count}, values, Reads::kAll,
                             values.counting ? kContiguous : kAnyStrides);
  const auto voxels = t.output(points.dtype, shape);
  t.call([&](const Context& c) { fill_voxels(points, slots, voxels, c); });
}

const EntryPoint kAssignVoxels("assign_voxels", call_voxelizing<true>);
const EntryPoint kFillVoxels("fill_voxels", call_fill_voxels);
const EntryPoint kVoxelCoords("voxel_coords", call_voxelizing<false>);

}  // namespace
}  // namespace voxops::fuzz
