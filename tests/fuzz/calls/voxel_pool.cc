#include "voxops/voxel_pool.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_voxel_pool(Trial& t) {
  const VoxelGrid grid = draw_grid(t);
  const int64_t batches = t.size(3), rows = t.size(8), columns = t.size(2000),
                channels = t.size(90);
  const auto rows_of = [&](int64_t width) {
    return t.draw().one_in(2) ? Dims{batches, rows, columns, width}
                              : Dims{batches, times(rows, columns), width};
  };
  const auto coords = draw_coords(t, rows_of(3), grid);
  const DType dtype = t.float_type();
  const Dims pooled = pooled_shape(batches, channels, grid);
  if (kBackward) {
    const auto grad = t.input(dtype, pooled, {}, Reads::kSome);
    const auto to = t.output(dtype, rows_of(channels));
    return t.call([&](const Context& c) { voxel_pool_backward(grad, coords, grid, to, c); });
  }
  const auto features = t.input(dtype, rows_of(channels));
  const auto output = t.output(dtype, pooled, kAnyStrides);
  t.call([&](const Context& c) { voxel_pool(coords, features, grid, output, c); });
}

const EntryPoint kVoxelPool("voxel_pool", call_voxel_pool<false>);
const EntryPoint kVoxelPoolBackward("voxel_pool_backward", call_voxel_pool<true>);

}  // namespace
}  // namespace voxops::fuzz
