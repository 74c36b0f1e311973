#include "cpu/dense_rows.h"
#include "cpu/table_io.h"

namespace voxops::cpu {

DenseRows::DenseRows(const ConstTable& table, const Context& context)
    : copy_(context, 0),
      data_(table.data()),
      dtype_(table.dtype()),
      columns_(table.columns()),
      stride_(table.row_stride()),
      batch_stride_(table.batch_stride()) {
  if (table.elements() == 0 || table.has_dense_rows()) return;

  copy_ = Scratch<std::byte>(context, table.bytes());
  data_ = copy_.data();
  stride_ = columns_;
  batch_stride_ = table.rows() * columns_;
  pack_table(table, {copy_.data(), dtype_, stride_, 1}, context);
}

}  // namespace voxops::cpu
