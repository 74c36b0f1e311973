// Fills a contiguous tile of rows, with every lane busy and every store coalesced, however long a
// row is.
#pragma once

#include <array>
#include <cstdint>

#include "base/divisor.h"
#include "cuda/launch.h"

namespace voxops::cuda {

// The whole block calls this. `read(row, column)` gives each element.
template <class T, class Read>
__device__ __forceinline__ void write_rows(T* to, int rows, const Divisor& columns,
                                           const Read& read) {
  // An element's place and the step between places are carried as digits, so nothing divides.
  const auto row_step = static_cast<int>(kBlock / columns);
  const int64_t column_step = kBlock % columns;
  auto row = static_cast<int>(thread_in_block() / columns);
  int64_t column = thread_in_block() % columns;
  for (int64_t first = thread_in_block(); row < rows; first += int64_t{kInFlight} * kBlock) {
    std::array<T, kInFlight> values;
    std::array<bool, kInFlight> exists;
    for (int i = 0; i < kInFlight; ++i) {
      exists[i] = row < rows;
      values[i] = read(exists[i] ? row : 0, column);
      const bool carry = column + column_step >= columns.value();
      column += column_step - (carry ? columns.value() : 0);
      row += row_step + (carry ? 1 : 0);
    }
    for (int64_t i = 0; i < kInFlight; ++i) {
      if (exists[i]) to[first + i * kBlock] = values[i];
    }
  }
}

}  // namespace voxops::cuda
