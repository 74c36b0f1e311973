// Changes of layout and type on a CUDA device.
#pragma once

#include "runtime/scratch.h"
#include "runtime/table.h"
#include "voxops/context.h"

namespace voxops::cuda {

// The two have as many batches and rows, and types as for `copy_matrix`. Columns that `from` lacks
// become zeros.
void copy_table(const ConstTable& from, const Table& to, const Context& context);

void fill_zeros(const Table& table, const Context& context);

// `data` as a gapless array of `shape` whose axis 1 is innermost.
View channels_last(void* data, DType dtype, const Dims& shape);

// A view as a table whose columns are adjacent: itself if they are, and otherwise a copy.
class Rows {
 public:
  Rows(const ConstView& view, int column_axis, const Context& context);

  const ConstTable& table() const { return table_; }
  bool packed() const { return packed_; }  // see `is_packed`

 private:
  ConstTable table_;
  bool packed_;
  Scratch<std::byte> copy_;
};

}  // namespace voxops::cuda
