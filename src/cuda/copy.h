// Changes of layout and type on a CUDA device.
#pragma once

#include "base/scratch.h"
#include "cuda/condition.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::cuda {

// The two have as many batches and rows. Their types are the same, or float32 and a half type.
// Columns that `from` lacks become zeros.
void copy_table(const ConstTable& from, const Table& to, const Context& context,
                Condition when = {});

void fill_zeros(const Table& table, const Context& context);

// `data` as a gapless array of `shape` whose axis 1 is innermost.
View channels_last(void* data, DType dtype, const Dims& shape);

// A table that `PitchedRows` can read: itself if its layout allows, and otherwise a copy.
class DenseRows {
 public:
  DenseRows(const ConstTable& table, const Context& context);

  const ConstTable& table() const { return table_; }

 private:
  ConstTable table_;
  Scratch<std::byte> copy_;
};

}  // namespace voxops::cuda
