// Sort by key on the CPU: a stable, parallel counting sort.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/range.h"
#include "base/scratch.h"
#include "cpu/team.h"

namespace voxops::primitives::sort {

// Each batch element's items are sorted on their own.
struct SortSizes {
  int64_t batches;
  int64_t items;
  int64_t keys;
};

// The caller reads and moves the items, a chunk at a time:
//   count(batch, items, counts)     adds one to `counts[key]` for each
//   ended(batch, key, end)          is told where each key's items will end
//   scatter(batch, items, cursors)  puts each at `cursors[key]++`
template <class Offset, class Count, class Ended, class Scatter>
void counting_sort(const SortSizes& sizes, const cpu::Team& team, const Context& context,
                   const Count& count, const Ended& ended, const Scatter& scatter) {
  // Each chunk has a histogram of every key, so limit the chunks to keep those smaller than the
  // items.
  const int64_t affordable = 1 + 2 * sizes.items / std::max<int64_t>(sizes.keys, 1);
  const int64_t wanted = ceil_div(team.size(), std::max<int64_t>(sizes.batches, 1));
  const auto chunks = Pieces::at_most(std::min(wanted, affordable), sizes.items);
  const int64_t per_batch = chunks.count();
  const Scratch<Offset> cursors(context, sizes.batches * per_batch, sizes.keys);

  team.for_each(sizes.batches * per_batch, [&](int64_t task, int /*thread*/) {
    std::fill_n(cursors.row(task), sizes.keys, 0);
    count(task / per_batch, chunks[task % per_batch], cursors.row(task));
  });
  team.for_each(sizes.batches, [&](int64_t batch, int /*thread*/) {
    Offset end = 0;
    for (int64_t key = 0; key < sizes.keys; ++key) {
      for (int64_t task = batch * per_batch; task < (batch + 1) * per_batch; ++task) {
        end += std::exchange(cursors.row(task)[key], end);
      }
      ended(batch, key, end);
    }
  });
  team.for_each(sizes.batches * per_batch, [&](int64_t task, int /*thread*/) {
    scatter(task / per_batch, chunks[task % per_batch], cursors.row(task));
  });
}

}  // namespace voxops::primitives::sort
