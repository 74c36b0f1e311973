// Rows of coordinates as keys that sort as the rows do. A column gets only the bits that it uses.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "base/scratch.h"
#include "cpu/team.h"
#include "tensor/table.h"

namespace voxops::ops::voxels::unique_voxels {

// Columns that share a key.
struct Group {
  Range columns;
  int bits;

  // The key of a row with a negative coordinate, which is above all others.
  uint64_t dropped() const { return uint64_t{1} << bits; }
};

template <class Int>
class PackedRows {
 public:
  PackedRows(const ConstTable& coords, const Context& context)
      : data_(static_cast<const Int*>(coords.data())),
        row_stride_(coords.row_stride()),
        column_stride_(coords.column_stride()),
        rows_(coords.rows()),
        columns_(coords.columns()),
        widths_(context, columns_) {
    std::fill_n(widths_.data(), columns_, 0);
    const Pieces tiles{rows_, 1024};
    cpu::Team(context, coords.elements())
        .for_each(tiles.count(), [&](int64_t tile, int /*thread*/) {
          for (int64_t column = 0; column < columns_; ++column) widen_to_fit(tiles[tile], column);
        });
  }

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }

  // As many of the columns before `end` as fit in a key.
  Group group_ending_at(int64_t end) const {
    Group group{{end, end}, 0};
    while (group.columns.begin > 0 && group.bits + widths_[group.columns.begin - 1] < 64) {
      group.bits += widths_[--group.columns.begin];
    }
    return group;
  }

  // It also sees the signs of the columns after the group.
  uint64_t key(int64_t row, const Group& group) const {
    uint64_t key = 0;
    int64_t signs = 0, column = group.columns.begin;
    for (; column < group.columns.end; ++column) {
      key = key << widths_[column] | static_cast<uint64_t>(at(row, column));
      signs |= at(row, column);
    }
    for (; column < columns_; ++column) signs |= at(row, column);
    return signs < 0 ? group.dropped() : key;
  }

  // Writes the columns of the group that starts a row.
  void unpack(uint64_t key, const Group& group, int64_t* to) const {
    for (int64_t column = group.columns.end - 1; column >= 0; key >>= widths_[column--]) {
      to[column] = static_cast<int64_t>(key & ((uint64_t{1} << widths_[column]) - 1));
    }
  }

  int64_t at(int64_t row, int64_t column) const {
    return data_[row * row_stride_ + column * column_stride_];
  }

 private:
  void widen_to_fit(Range rows, int64_t column) {
    int64_t bits = 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      bits |= std::max<int64_t>(at(row, column), 0);
    }
    const int needed = std::bit_width(static_cast<uint64_t>(bits));
    const std::atomic_ref width(widths_[column]);
    for (int held = width; held < needed;) width.compare_exchange_weak(held, needed);
  }

  const Int* data_;
  int64_t row_stride_;
  int64_t column_stride_;
  int64_t rows_;
  int64_t columns_;
  Scratch<int> widths_;
};

}  // namespace voxops::ops::voxels::unique_voxels
