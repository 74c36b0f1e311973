// One batch element's rows, for kernels that are compiled only for float and double.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/scratch.h"
#include "cpu/table_io.h"

namespace voxops::cpu {

// Rows in the type of the arithmetic, whose length is a multiple of `step`: the table's own if they
// are such, and otherwise a copy that is padded with zeros.
template <class R>
class RealRows {
 public:
  RealRows(const ConstTable& table, int64_t step, const Context& context)
      : copy_(context, 0),
        first_(static_cast<const R*>(table.data())),
        stride_(table.row_stride()) {
    const bool usable =
        table.dtype() == kDType<R> && table.columns() % step == 0 && table.has_dense_rows();
    if (usable || table.elements() == 0) return;
    stride_ = round_up(table.columns(), step);
    copy_ = Scratch<R>(context, table.rows() * stride_);
    first_ = copy_.data();
    if (stride_ > table.columns()) std::fill_n(copy_.data(), table.rows() * stride_, R{0});
    pack_table(table, row_major(copy_.data(), stride_), context);
  }

  const R* first() const { return first_; }
  int64_t stride() const { return stride_; }

 private:
  Scratch<R> copy_;
  const R* first_;
  int64_t stride_;
};

}  // namespace voxops::cpu
