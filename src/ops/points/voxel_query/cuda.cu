// A warp takes a centre, a line of its window to a lane. The lanes count their hits, and a prefix
// sum then tells each where to write them.
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "ops/points/voxel_query/window.h"

namespace voxops::ops::points::voxel_query {
namespace {

using namespace cuda;

template <class R, class Index>
__device__ void query_one(const Query& query, int64_t centre) {
  const Row cell(query.cells, 0, centre);
  const Window<R, Index> window(
      query, Row(query.centers, 0, centre).template read_first<R, 3>(),
      {cell.read_index(0), cell.read_index(1), cell.read_index(2), cell.read_index(3)});
  const auto point_at = [&](int64_t point) {
    return Row(query.points, 0, point).template read_first<R, 3>();
  };
  int64_t *hits = query.indices + centre * query.slots, count = 0;
  for (uint32_t first = 0; first < window.lines() && count < query.slots; first += kWarp) {
    const uint32_t line = first + lane_in_warp();
    int64_t found = 0;
    if (line < window.lines()) window.scan(line, point_at, [&](int64_t /*point*/) { ++found; });
    const int64_t end = count + sum_up_to_lane(found);
    int64_t slot = end - found;
    if (found > 0 && slot < query.slots) {
      window.scan(line, point_at, [&](int64_t point) {
        if (slot < query.slots) hits[slot++] = point;
      });
    }
    count = __shfl_sync(kWholeWarp, end, kWarp - 1);
  }
  __syncwarp();
  for (int64_t slot = count + lane_in_warp(); slot < query.slots; slot += kWarp) {
    hits[slot] = count > 0 ? hits[0] : 0;
  }
  if (lane_in_warp() == 0) query.counts[centre] = count < query.slots ? count : query.slots;
}

template <class R, class Index>
__global__ void query_centres(const __grid_constant__ Query query, LaneGroups warps) {
  warps.for_each(query.centers.rows(), [&](int64_t centre) { query_one<R, Index>(query, centre); });
}

}  // namespace

void query_on_cuda(const Query& query, const Context& context) {
  const LaneGroups warps(kWarp);
  with_real_type(query.points.dtype(), [&]<class R>(R) {
    with_index_type(query.table_type, [&]<class Index>(Index) {
      launch(context, query_centres<R, Index>, warps.tasks(query.centers.rows()), query, warps);
    });
  });
}

}  // namespace voxops::ops::points::voxel_query
