// Prefetches a tile of a table in steps, so that its misses overlap other work.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/cache.h"
#include "base/range.h"
#include "tensor/table.h"

namespace voxops::cpu {

// Does nothing unless the tile is runs of contiguous planes, or whole contiguous rows. Rows past
// the table's are left out.
class Lookahead {
 public:
  Lookahead() = default;
  Lookahead(const ConstTable& table, int64_t batch, Range rows, Range columns, int64_t steps) {
    rows.end = std::min(rows.end, table.rows());
    if (rows.size() <= 0) return;
    const int64_t size = size_of(table.dtype());
    if (table.is_planar()) {
      runs_ = columns.size();
      run_bytes_ = rows.size() * size;
      stride_ = table.rows() * size;
    } else if (table.is_interleaved() && columns.size() == table.columns()) {
      runs_ = 1;
      run_bytes_ = rows.size() * columns.size() * size;
    }
    first_ = static_cast<const std::byte*>(table.at(batch, rows.begin).from(0, columns.begin).data);
    lines_per_step_ = ceil_div(runs_ * ceil_div(run_bytes_, kCacheLine), steps);
  }

  [[gnu::always_inline]] void step() {
    for (int64_t line = 0; line < lines_per_step_ && run_ < runs_; ++line) {
      prefetch(first_ + run_ * stride_ + offset_);
      offset_ += kCacheLine;
      if (offset_ < run_bytes_) continue;
      offset_ = 0;
      ++run_;
    }
  }

 private:
  const std::byte* first_ = nullptr;
  int64_t runs_ = 0, run_bytes_ = 0, stride_ = 0, lines_per_step_ = 0;
  int64_t run_ = 0, offset_ = 0;
};

}  // namespace voxops::cpu
