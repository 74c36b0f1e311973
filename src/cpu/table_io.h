// Copies between tables of any layout and type, and the dense tiles that kernels compute on.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/cache.h"
#include "cpu/copy_matrix.h"
#include "cpu/stream.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::cpu {

inline void read_tile(const ConstTable& table, int64_t batch, Range rows, Range columns,
                      Matrix to) {
  table.for_each_run(batch, rows, [&](ConstMatrix from, Range run) {
    copy_matrix(from.from(0, columns.begin), to.from(run.begin - rows.begin, 0), run.size(),
                columns.size());
  });
}

inline void write_tile(const Table& table, int64_t batch, Range rows, Range columns,
                       ConstMatrix from, bool streamed) {
  const auto copy = streamed ? stream_matrix : copy_matrix;
  table.for_each_run(batch, rows, [&](Matrix to, Range run) {
    copy(from.from(run.begin - rows.begin, 0), to.from(0, columns.begin), run.size(),
         columns.size());
  });
}

// Bypasses the caches if the table is large.
inline void write_tile(const Table& table, int64_t batch, Range rows, Range columns,
                       ConstMatrix from) {
  write_tile(table, batch, rows, columns, from, worth_streaming(table.bytes()));
}

// Whether a kernel should compute rows of `dtype` in the table itself, rather than stage them.
inline bool can_write_in_place(const Table& table, DType dtype) {
  return dtype == table.dtype() && table.is_interleaved() &&
         !worth_streaming_in_order(table.data(), table.bytes());
}

template <class R, size_t kColumns>
inline std::array<R, kColumns> read_row(const ConstTable& table, int64_t batch, int64_t row) {
  std::array<R, kColumns> values;
  if (table.dtype() != kDType<R>) {
    read_tile(table, batch, {row, row + 1}, {0, kColumns}, row_major(values.data(), kColumns));
    return values;
  }
  const R* from =
      static_cast<const R*>(table.data()) + batch * table.batch_stride() + table.offset_of(row);
  for (size_t i = 0; i < kColumns; ++i) {
    values[i] = from[static_cast<int64_t>(i) * table.column_stride()];
  }
  return values;
}

// Prefetches as many rows again after `rows`, if they are contiguous.
inline void prefetch_next_rows(const ConstTable& table, int64_t batch, Range rows) {
  const int64_t count = std::min(rows.size(), table.rows() - rows.end);
  if (count <= 0 || !table.is_interleaved()) return;
  prefetch(static_cast<const std::byte*>(table.at(batch, rows.end).data),
           count * table.columns() * size_of(table.dtype()));
}

inline constexpr int64_t kMaxGatheredRows = 256;
inline constexpr int64_t kMaxGatheredColumns = 16;

// As `read_tile`, for several runs of rows, which land one after another. Returns how many rows.
int64_t gather_tile(const ConstTable& table, int64_t batch, std::span<const Range> runs,
                    Range columns, Matrix to);

// The first column of an integer table.
void read_indices(const ConstTable& table, int64_t batch, Range rows, int64_t* to);

// The same without a copy, if they are contiguous int64 already; otherwise copied to `buffer`.
std::span<const int64_t> indices_as_int64(const ConstTable& table, int64_t batch, Range rows,
                                          int64_t* buffer);

// Copies the whole table. `first` takes batch element 0, and the others follow without a gap.
void pack_table(const ConstTable& table, Matrix first, const Context& context);

void fill_zeros(const Table& table, const Context& context);

}  // namespace voxops::cpu
