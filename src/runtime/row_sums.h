// Adds rows into the cells that they name: a scatter with no atomics and repeatable bits.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "runtime/parallel.h"
#include "runtime/range.h"
#include "runtime/rows.h"
#include "runtime/scratch.h"
#include "runtime/table.h"

namespace voxops {

// The cell of a row that belongs in none.
inline constexpr int64_t kNoCell = -1;

// Fills `cells` with the cell, or kNoCell, of each of a batch element's `rows`. May throw.
using FindCells = std::function<void(int64_t batch, Range rows, int64_t* cells)>;

// Rows sorted, stably and in linear time, into buckets of cells. A task then owns a bucket, whose
// sums stay in cache, and adds to them in row order.
class RowSums {
 public:
  struct Sizes {
    int64_t batches;
    int64_t rows;
    int64_t cells;
    int64_t columns;  // the most that `sum` will be given
  };

  // A row, above the place of its cell within the bucket.
  using Entry = uint64_t;
  static constexpr int kPlaceBits = 16;

  RowSums(const Sizes& sizes, const FindCells& find_cells, const Context& context);

  // Overwrites every row of `sums`, one for each cell.
  void sum(const Rows& rows, const Table& sums) const;

 private:
  std::span<const Entry> bucket(int64_t batch, int64_t index) const;

  const Context& context_;
  Team team_;
  Pieces buckets_;
  Scratch<int64_t> bucket_ends_;
  Scratch<Entry> entries_;
};

}  // namespace voxops
