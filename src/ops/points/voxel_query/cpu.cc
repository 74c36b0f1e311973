// A task walks a centre's window, and stops at the line that fills its slots.
#include <algorithm>
#include <array>

#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/points/voxel_query/window.h"

namespace voxops::ops::points::voxel_query {
namespace {

template <class R, class Index>
void query_one(const Query& query, int64_t centre) {
  const ConstMatrix row = query.cells.at(0, centre);
  std::array<int64_t, 4> cell;
  for (int64_t i = 0; i < 4; ++i) cell[i] = row.index_at(0, i);
  const Window<R, Index> window(query, cpu::read_row<R, 3>(query.centers, 0, centre), cell);
  int64_t *hits = query.indices + centre * query.slots, count = 0;
  for (uint32_t line = 0; line < window.lines() && count < query.slots; ++line) {
    window.scan(
        line, [&](int64_t point) { return cpu::read_row<R, 3>(query.points, 0, point); },
        [&](int64_t point) {
          if (count < query.slots) hits[count++] = point;
        });
  }
  std::fill(hits + count, hits + query.slots, count > 0 ? hits[0] : 0);
  query.counts[centre] = count;
}

}  // namespace

void query_on_cpu(const Query& query, const Context& context) {
  int64_t cells = 1;
  for (int axis = 0; axis < 3; ++axis) {
    cells *= std::min(2 * query.around.reach[axis] + 1, query.table_shape[1 + axis]);
  }
  const cpu::Team team(context, capped_product({query.centers.rows(), cells + query.slots}));
  with_real_type(query.points.dtype(), [&]<class R>(R) {
    with_index_type(query.table_type, [&]<class Index>(Index) {
      team.for_each(query.centers.rows(),
                    [&](int64_t centre, int /*thread*/) { query_one<R, Index>(query, centre); });
    });
  });
}

}  // namespace voxops::ops::points::voxel_query
