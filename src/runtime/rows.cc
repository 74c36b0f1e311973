#include "runtime/rows.h"

#include "runtime/parallel.h"

namespace voxops {

Rows::Rows(const ConstTable& table, const Context& context)
    : copy_(context, 0),
      data_(table.data()),
      dtype_(table.dtype()),
      columns_(table.columns()),
      stride_(table.row_stride()),
      batch_stride_(table.batch_stride()) {
  if (table.elements() == 0 ||
      (table.is_matrix() && (columns_ == 1 || table.column_stride() == 1))) {
    return;
  }

  copy_ = Scratch<std::byte>(context, table.bytes());
  data_ = copy_.data();
  stride_ = columns_;
  batch_stride_ = table.rows() * columns_;
  const Matrix to{copy_.data(), dtype_, stride_, 1};
  const Pieces pieces{table.rows(), 256};
  Team(context, 2 * table.elements())
      .for_each(table.batches() * pieces.count(), [&](int64_t task, int /*member*/) {
        const int64_t batch = task / pieces.count();
        const Range rows = pieces[task % pieces.count()];
        table.read(batch, rows, {0, columns_}, to.from(batch * table.rows() + rows.begin, 0));
      });
}

}  // namespace voxops
