// COO to CSR on the CPU, by a counting sort.
#pragma once

#include <algorithm>
#include <array>

#include "primitives/csr/csr.h"
#include "primitives/sort/cpu.h"

namespace voxops::primitives::csr {

inline constexpr int64_t kCooChunk = 1024;

// `read_rows` and `read_columns` each take (batch, at most kCooChunk ids, int32_t* to). A row keeps
// its entries in order of id, and those whose row is out of range follow the last row.
// `rows` has space for each nonzero's row, and is left holding them.
template <class ReadRows, class ReadColumns>
void from_coo_on_cpu(const Csr& csr, const Scratch<int32_t>& rows, const ReadRows& read_rows,
                     const ReadColumns& read_columns, const Context& context) {
  // Rows out of range share one extra key, so that no loop here branches.
  const auto key_of = [extra = static_cast<uint32_t>(csr.rows())](int32_t row) {
    return std::min(static_cast<uint32_t>(row), extra);
  };
  sort::counting_sort<int32_t>(
      {csr.batches(), csr.nonzeros(), csr.rows() + 1},
      cpu::Team(context, csr.batches() * (8 * csr.nonzeros() + csr.rows())), context,
      [&](int64_t batch, Range all, int32_t* counts) {
        for_each_piece(all, kCooChunk, [&, row = rows.row(batch), key_of](Range ids) {
          read_rows(batch, ids, row + ids.begin);
          for (int64_t i = ids.begin; i < ids.end; ++i) ++counts[key_of(row[i])];
        });
      },
      [&](int64_t batch, int64_t row, int32_t end) {
        if (row < csr.rows()) csr.ends(batch)[row] = end;
      },
      [&](int64_t batch, Range all, int32_t* cursors) {
        for_each_piece(all, kCooChunk, [&](Range ids) {
          std::array<int32_t, kCooChunk> columns;
          read_columns(batch, ids, columns.data());
          const int32_t* row = rows.row(batch) + ids.begin;
          Entry* entries = csr.entries(batch);
          const auto key = key_of;  // a copy, so that the stores cannot alias it
          for (int64_t i = 0; i < ids.size(); ++i) {
            entries[cursors[key(row[i])]++] = {static_cast<int32_t>(ids.begin + i), columns[i]};
          }
        });
      });
}

}  // namespace voxops::primitives::csr
