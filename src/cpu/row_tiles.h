// Output rows that a task sums, unrounded, in a tile that starts as zeros.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/scratch.h"
#include "cpu/table_io.h"
#include "cpu/team.h"

namespace voxops::cpu {

// Calls `fill(batch, rows, tile, thread)` for each `step` rows of each batch element. The tile is
// contiguous: the table's own rows if their type and layout allow, and otherwise a staging buffer.
template <class R, class Fill>
void fill_row_tiles(const Table& table, int64_t step, const Team& team, const Context& context,
                    const Fill& fill) {
  const Pieces tiles{table.rows(), step};
  const int64_t columns = table.columns(), tasks = table.batches() * tiles.count();
  const bool in_place = can_write_in_place(table, kDType<R>);
  const Scratch<R> stage(context, in_place ? 0 : std::min<int64_t>(team.size(), tasks),
                         std::min(step, table.rows()) * columns);
  team.for_each(tasks, [&](int64_t task, int thread) {
    const int64_t batch = task / tiles.count();
    const Range rows = tiles[task % tiles.count()];
    R* tile = in_place ? static_cast<R*>(table.at(batch, rows.begin).data) : stage.row(thread);
    std::fill_n(tile, rows.size() * columns, R{0});
    fill(batch, rows, tile, thread);
    if (!in_place) write_tile(table, batch, rows, {0, columns}, row_major(tile, columns));
  });
}

}  // namespace voxops::cpu
