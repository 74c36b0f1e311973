// Adds rows into the cells that they name, with no atomics and repeatable bits: a stable sort gives
// each cell one owner, which adds the cell's entries in order.
#pragma once

#include <cstdint>

#include "runtime/cuda/elements.h"
#include "runtime/cuda/launch.h"
#include "runtime/scratch.h"
#include "runtime/table.h"

namespace voxops::cuda {

// Entry e stands for row e >> `shift` of `rows`, times `weights[e]` if there are weights.
struct Addends {
  ConstTable rows;  // of one batch element
  bool packed;      // see `is_packed`
  int shift = 0;
  const void* weights = nullptr;  // in the type that arithmetic is done in
  int64_t first_row = 0;
};

class RowSums {
 public:
  // `cell_of(entry)` runs on the device. An entry whose cell is negative is dropped.
  template <class CellOf>
  RowSums(int64_t entries, int64_t cells, const CellOf& cell_of, const Context& context);

  // `sums` has one batch element, with a row for each cell.
  void add(const Addends& addends, const Table& sums) const;

 private:
  enum Part : uint8_t { kCells, kEntries, kSortedCells, kSortedEntries, kParts };

  template <class Key>
  Key* part(Part which) const {
    return reinterpret_cast<Key*>(storage_.row(which));
  }

  // Calls `visit(Key{})` with an unsigned type that can count the entries and the cells.
  template <class Visit>
  void with_key_type(const Visit& visit) const {
    return narrow_ ? visit(uint32_t{}) : visit(uint64_t{});
  }

  const Context& context_;
  int64_t entries_;
  int64_t cells_;
  bool narrow_ = fits_32_bits(std::max(entries_, cells_));
  Scratch<std::byte> storage_{context_, kParts, entries_ * (narrow_ ? 4 : 8)};
};

// The cell of each of a table's indices, when every `per_batch` of them have `cells` to choose
// from.
struct CellByIndex {
  ConstTable indices;  // of one batch element and one column
  int64_t per_batch;
  int64_t cells;

  __device__ int64_t operator()(int64_t entry) const {
    const int64_t index = Row(indices, 0, entry).read_index(0);
    return index >= 0 && index < cells ? entry / per_batch * cells + index : -1;
  }
};

// Dropped entries get the key `cells`, which sorts last.
template <class Key, class CellOf>
__global__ void list_entries(const __grid_constant__ CellOf cell_of, Groups singly, int64_t entries,
                             int64_t cells, Key* keys, Key* numbers) {
  singly.for_each(entries, [&](int64_t entry) {
    const int64_t cell = cell_of(entry);
    keys[entry] = static_cast<Key>(cell < 0 ? cells : cell);
    numbers[entry] = static_cast<Key>(entry);
  });
}

template <class CellOf>
RowSums::RowSums(int64_t entries, int64_t cells, const CellOf& cell_of, const Context& context)
    : context_(context), entries_(entries), cells_(cells) {
  if (entries == 0 || cells == 0) return;
  with_key_type([&]<class Key>(Key) {
    const Groups singly(1);
    launch(context, list_entries<Key, CellOf>, singly.tasks(entries), cell_of, singly, entries,
           cells, part<Key>(kCells), part<Key>(kEntries));
    sort_pairs(context, part<Key>(kCells), part<Key>(kEntries), entries,
               std::bit_width(static_cast<uint64_t>(cells)), part<Key>(kSortedCells),
               part<Key>(kSortedEntries));
  });
}

}  // namespace voxops::cuda
