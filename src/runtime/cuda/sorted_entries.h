// Entries, numbered from zero, in a stable order of the cells that they name.
#pragma once

#include <cstdint>

#include "runtime/cuda/launch.h"
#include "runtime/scratch.h"

namespace voxops::cuda {

// What a kernel reads of them. Place i holds entry `entries[i]`, of cell `cells[i]`.
template <class Key>
struct Sorted {
  const Key* cells;
  const Key* entries;
  int64_t count;
  Key dropped;  // the cell of those that name none, which come last

  __device__ bool starts_run(int64_t place) const {
    return place < count && cells[place] != dropped &&
           (place == 0 || cells[place - 1] != cells[place]);
  }

  // The first place from `begin` on whose cell is above `cell`. This gallops, as most are near.
  __device__ int64_t end_of(Key cell, int64_t begin) const {
    const auto belongs = [&](int64_t i) { return i < count && cells[i] <= cell; };
    int64_t last = begin - 1, step = 1;
    for (; belongs(last + step); step *= 2) last += step;
    for (step /= 2; step > 0; step /= 2) {
      if (belongs(last + step)) last += step;
    }
    return last + 1;
  }

  __device__ int64_t end_of_run(int64_t begin) const { return end_of(cells[begin], begin + 1); }
};

template <class Key, class CellOf>
__global__ void list_entries(const __grid_constant__ CellOf cell_of, int64_t entries, int64_t cells,
                             Key* keys, Key* numbers) {
  for_each_item(entries, [&](int64_t entry) {
    const int64_t cell = cell_of(entry);
    keys[entry] = static_cast<Key>(cell < 0 ? cells : cell);
    numbers[entry] = static_cast<Key>(entry);
  });
}

class SortedEntries {
 public:
  // `cell_of(entry)` runs on the device. An entry whose cell is negative is dropped.
  template <class CellOf>
  SortedEntries(int64_t entries, int64_t cells, const CellOf& cell_of, const Context& context)
      : entries_(entries),
        cells_(cells),
        narrow_(fits_32_bits(std::max(entries, cells))),
        storage_(context, kParts, entries * (narrow_ ? 4 : 8)) {
    if (entries == 0) return;
    narrow_ ? sort<uint32_t>(cell_of, context) : sort<uint64_t>(cell_of, context);
  }

  // Calls `visit(Sorted<Key>)`, for an unsigned Key that can count the entries and the cells.
  template <class Visit>
  void visit(const Visit& visit) const {
    narrow_ ? visit(sorted<uint32_t>()) : visit(sorted<uint64_t>());
  }

 private:
  enum Part : uint8_t { kCells, kEntries, kSortedCells, kSortedEntries, kParts };

  template <class Key>
  Key* part(Part which) const {
    return reinterpret_cast<Key*>(storage_.row(which));
  }

  template <class Key>
  Sorted<Key> sorted() const {
    return {part<Key>(kSortedCells), part<Key>(kSortedEntries), entries_, static_cast<Key>(cells_)};
  }

  template <class Key, class CellOf>
  void sort(const CellOf& cell_of, const Context& context) const {
    launch(context, list_entries<Key, CellOf>, blocks_for(entries_), cell_of, entries_, cells_,
           part<Key>(kCells), part<Key>(kEntries));
    sort_pairs(context, part<Key>(kCells), part<Key>(kEntries), entries_,
               std::bit_width(static_cast<uint64_t>(cells_) | 1), part<Key>(kSortedCells),
               part<Key>(kSortedEntries));
  }

  int64_t entries_;
  int64_t cells_;
  bool narrow_;
  Scratch<std::byte> storage_;
};

}  // namespace voxops::cuda
