#include "voxops/voxel_query.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

void call_voxel_query(Trial& t) {
  const int64_t count = t.size(3000), asked = t.size(3000);
  const DType dtype = t.float_type();
  const auto points = t.input(t.type_beside(dtype), {count, 3}, kPlaces, Reads::kSome);
  const auto centers = t.input(t.type_beside(dtype), {asked, 3}, kPlaces);
  const auto cells = t.input(t.index_type(), {asked, 4}, {-1, 4});
  const auto table = t.input(t.index_type(), {t.size(3), t.size(8), t.size(20), t.size(20)},
                             {-1, static_cast<double>(count)});
  const VoxelNeighbourhood around{t.number({4, 1, 0, 20}), {t.count(4), t.count(4), t.count(4)}};
  const auto indices = t.output(kInt64, {asked, t.size(40)}), counts = t.output(kInt64, {asked});
  t.call([&](const Context& c) {
    voxel_query(points, centers, cells, table, around, indices, counts, c);
  });
}

const EntryPoint kVoxelQuery("voxel_query", call_voxel_query);

}  // namespace
}  // namespace voxops::fuzz
