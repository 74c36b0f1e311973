// Packs each row into a key, giving a column only the bits that it uses, and sorts the keys. Rows
// too wide for one key are sorted by several in turn, the least significant first.
#include <algorithm>
#include <atomic>
#include <bit>

#include "ops/voxels/unique_voxels/kernels.h"
#include "primitives/sort/cpu.h"

namespace voxops::ops::voxels::unique_voxels {
namespace {

using namespace primitives::sort;

template <class Int>
class Rows {
 public:
  Rows(const ConstTable& coords, const Context& context)
      : data_(static_cast<const Int*>(coords.data())),
        row_stride_(coords.row_stride()),
        column_stride_(coords.column_stride()),
        columns_(coords.columns()),
        used_(context, columns_) {
    std::fill_n(used_.data(), columns_, 0);
    const Pieces tiles{coords.rows(), 1024};
    cpu::Team(context, coords.elements())
        .for_each(tiles.count(), [&](int64_t tile, int /*thread*/) {
          for (int64_t column = 0; column < columns_; ++column) {
            const uint64_t bits = bits_in(tiles[tile], column);
            const std::atomic_ref used(used_[column]);
            if ((bits & ~used.load()) != 0) used |= bits;
          }
        });
  }

  int64_t at(int64_t row, int64_t column) const {
    return data_[row * row_stride_ + column * column_stride_];
  }

  // The columns before `end` that share a key, and the bits that they take.
  struct Group {
    Range columns;
    int bits;
  };

  Group group_ending_at(int64_t end) const {
    Group group{{end, end}, 0};
    while (group.columns.begin > 0 && group.bits + width(group.columns.begin - 1) < 64) {
      group.bits += width(--group.columns.begin);
    }
    return group;
  }

  // A row with a negative coordinate gets the one key that is above all others.
  uint64_t key(int64_t row, const Group& group) const {
    uint64_t key = 0;
    int64_t signs = 0;
    for (int64_t column = group.columns.begin; column < group.columns.end; ++column) {
      key = key << width(column) | static_cast<uint64_t>(at(row, column));
      signs |= at(row, column);
    }
    // The last sort must see the whole row.
    for (int64_t column = group.columns.end; group.columns.begin == 0 && column < columns_;) {
      signs |= at(row, column++);
    }
    return signs < 0 ? uint64_t{1} << group.bits : key;
  }

  bool differ(int64_t row, int64_t other, int64_t first_column) const {
    for (int64_t column = first_column; column < columns_; ++column) {
      if (at(row, column) != at(other, column)) return true;
    }
    return false;
  }

 private:
  uint64_t bits_in(Range rows, int64_t column) const {
    int64_t bits = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      bits |= std::max<int64_t>(at(row, column), 0);
    }
    return bits;
  }

  int width(int64_t column) const { return std::bit_width(used_[column]); }

  const Int* data_;
  int64_t row_stride_;
  int64_t column_stride_;
  int64_t columns_;
  Scratch<uint64_t> used_;  // the bits that any of a column's values has
};

template <class Int>
void unique_as(const ConstTable& coords, const Results& to, const Context& context) {
  const Rows<Int> rows(coords, context);
  const int64_t count = coords.rows(), columns = coords.columns();
  auto group = rows.group_ending_at(columns);
  Scratch<Keyed> sorted(context, 0);
  while (true) {
    const auto item = [&, before = sorted.data()](int64_t i) {
      const int64_t row = before == nullptr ? i : before[i].value;
      return Keyed{rows.key(row, group), row};
    };
    sorted = sorted_by_key(count, item, context);
    if (group.columns.begin == 0) break;
    group = rows.group_ending_at(group.columns.begin);
  }

  const Keyed* items = sorted.data();
  const int64_t kept =
      std::ranges::lower_bound(items, items + count, uint64_t{1} << group.bits, {}, &Keyed::key) -
      items;
  for (int64_t i = kept; i < count; ++i) to.inverse[items[i].value] = -1;
  const auto differs = [&, unsorted = group.columns.end](int64_t i) {
    return items[i].key != items[i - 1].key ||
           (unsorted < columns && rows.differ(items[i].value, items[i - 1].value, unsorted));
  };
  const auto write_voxel = [&](int64_t voxel, Range run) {
    for (int64_t column = 0; column < columns; ++column) {
      to.voxels[voxel * columns + column] = rows.at(items[run.begin].value, column);
    }
    to.counts[voxel] = run.size();
    for (int64_t i = run.begin; i < run.end; ++i) to.inverse[items[i].value] = voxel;
  };
  *to.total = for_each_run(kept, differs, write_voxel, context);
}

}  // namespace

void unique_on_cpu(const ConstTable& coords, const Results& results, const Context& context) {
  with_index_type(coords.dtype(),
                  [&]<class Int>(Int) { unique_as<Int>(coords, results, context); });
}

}  // namespace voxops::ops::voxels::unique_voxels
