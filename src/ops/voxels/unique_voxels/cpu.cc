// Rows become keys, which are counted if few are possible, as with pillars, and otherwise sorted.
#include <algorithm>
#include <utility>

#include "ops/voxels/unique_voxels/cpu_keys.h"
#include "ops/voxels/unique_voxels/kernels.h"
#include "primitives/sort/cpu.h"

namespace voxops::ops::voxels::unique_voxels {
namespace {

using namespace primitives::sort;

// `all` holds every column. A table first counts each key's rows, and then gives its voxel.
template <class Int>
void by_counting(const PackedRows<Int>& rows, Group all, const Results& to,
                 const Context& context) {
  const cpu::Team team(context, 4 * rows.rows());
  int64_t* keys = to.inverse;
  team.for_each(rows.rows(), [&rows, all, keys](int64_t row, int /*thread*/) {
    keys[row] = static_cast<int64_t>(rows.key(row, all));
  });
  const auto dropped = static_cast<int64_t>(all.dropped());
  const Scratch<int32_t> table(context, dropped + 1);
  std::fill_n(table.data(), dropped + 1, 0);
  for (int64_t row = 0; row < rows.rows(); ++row) ++table[keys[row]];

  // The keys that occur wait in `counts`. Listing them takes no branch.
  int64_t total = 0;
  for (int64_t key = 0; key < dropped && total < rows.rows(); ++key) {
    to.counts[total] = key;
    total += table[key] > 0 ? 1 : 0;
  }
  team.for_each(total, [&](int64_t voxel, int /*thread*/) {
    const int64_t key = to.counts[voxel];
    rows.unpack(key, all, to.voxels + voxel * rows.columns());
    to.counts[voxel] = std::exchange(table[key], static_cast<int32_t>(voxel));
  });
  table[dropped] = -1;
  team.for_each(rows.rows(), [keys, voxels = table.data()](int64_t row, int /*thread*/) {
    keys[row] = voxels[keys[row]];
  });
  *to.total = total;
}

// Rows too wide for one key are sorted by several in turn, from `group`, the least significant.
template <class Int>
void by_sorting(const PackedRows<Int>& rows, Group group, const Results& to,
                const Context& context) {
  const int64_t count = rows.rows(), columns = rows.columns();
  Scratch<Keyed> sorted(context, 0);
  while (true) {
    const auto item = [&rows, group, before = sorted.data()](int64_t i) {
      const int64_t row = before == nullptr ? i : before[i].value;
      return Keyed{rows.key(row, group), row};
    };
    sorted = sorted_by_key(count, item, context);
    if (group.columns.begin == 0) break;
    group = rows.group_ending_at(group.columns.begin);
  }

  const Keyed* items = sorted.data();
  const int64_t kept =
      std::ranges::lower_bound(items, items + count, group.dropped(), {}, &Keyed::key) - items;
  for (int64_t i = kept; i < count; ++i) to.inverse[items[i].value] = -1;
  const auto differs = [&rows, items, rest = Range{group.columns.end, columns}](int64_t i) {
    bool differ = items[i].key != items[i - 1].key;
    for (int64_t column = rest.begin; column < rest.end && !differ; ++column) {
      differ = rows.at(items[i].value, column) != rows.at(items[i - 1].value, column);
    }
    return differ;
  };
  const auto write_voxel = [&](int64_t voxel, Range run) {
    int64_t* coords = to.voxels + voxel * columns;
    rows.unpack(items[run.begin].key, group, coords);
    for (int64_t column = group.columns.end; column < columns; ++column) {
      coords[column] = rows.at(items[run.begin].value, column);
    }
    to.counts[voxel] = run.size();
    for (int64_t i = run.begin; i < run.end; ++i) to.inverse[items[i].value] = voxel;
  };
  *to.total = for_each_run(kept, differs, write_voxel, context);
}

}  // namespace

void unique_on_cpu(const ConstTable& coords, const Results& results, const Context& context) {
  with_index_type(coords.dtype(), [&]<class Int>(Int) {
    const PackedRows<Int> rows(coords, context);
    const Group last = rows.group_ending_at(rows.columns());
    // The table is then no larger than the sort's items.
    const bool few_keys = last.columns.begin == 0 && rows.rows() < int64_t{1} << 31 &&
                          last.dropped() <= static_cast<uint64_t>(8 * rows.rows());
    (few_keys ? by_counting<Int> : by_sorting<Int>)(rows, last, results, context);
  });
}

}  // namespace voxops::ops::voxels::unique_voxels
