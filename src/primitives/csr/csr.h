// A batch of sparse patterns in CSR (compressed sparse row) form, without their values.
//
// Users store these and hand them back, so readers assume nothing of the contents: offsets are
// clamped, and an entry that is out of range is skipped.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/range.h"

namespace voxops::primitives::csr {

// An index that does not fit stays out of every range.
constexpr int32_t saturate_to_int32(int64_t index) {
  return static_cast<int32_t>(std::clamp<int64_t>(index, -1, std::numeric_limits<int32_t>::max()));
}

// A nonzero. Its value is `values[id]`, so a pattern and its transpose share one array of values.
struct Entry {
  int32_t id;
  int32_t column;

  constexpr bool is_within(int64_t nonzeros, int64_t columns) const {
    return static_cast<uint32_t>(id) < nonzeros && static_cast<uint32_t>(column) < columns;
  }
};

// Every batch element has as many rows and nonzeros. A row's offset is its end: the leading zero of
// the usual form is not stored.
template <class Void>
class BasicCsr {
 public:
  template <class T>
  using Pointer = std::conditional_t<std::is_const_v<Void>, const T*, T*>;

  BasicCsr(Void* ends, Void* entries, int64_t batches, int64_t rows, int64_t nonzeros)
      : ends_(static_cast<Pointer<int32_t>>(ends)),
        entries_(static_cast<Pointer<Entry>>(entries)),
        batches_(batches),
        rows_(rows),
        nonzeros_(nonzeros) {}

  BasicCsr<const void> as_const() const { return {ends_, entries_, batches_, rows_, nonzeros_}; }

  constexpr int64_t batches() const { return batches_; }
  constexpr int64_t rows() const { return rows_; }
  constexpr int64_t nonzeros() const { return nonzeros_; }

  constexpr Pointer<int32_t> ends(int64_t batch) const { return ends_ + batch * rows_; }
  constexpr Pointer<Entry> entries(int64_t batch) const { return entries_ + batch * nonzeros_; }

  // `row` may be one past the last.
  constexpr int64_t row_start(int64_t batch, int64_t row) const {
    const int64_t start = row == 0 ? 0 : ends(batch)[row - 1], last = nonzeros_;
    return std::clamp<int64_t>(start, 0, last);
  }
  constexpr Range row_range(int64_t batch, int64_t row) const {
    return {row_start(batch, row), std::max(row_start(batch, row), row_start(batch, row + 1))};
  }

 private:
  Pointer<int32_t> ends_;
  Pointer<Entry> entries_;
  int64_t batches_;
  int64_t rows_;
  int64_t nonzeros_;
};

using Csr = BasicCsr<void>;
using ConstCsr = BasicCsr<const void>;

}  // namespace voxops::primitives::csr
