// The backward pass: each slot's gradient is a row, and each point a cell to add it to.
#include "roipoint_pool3d/kernels.h"
#include "runtime/row_sums.h"
#include "runtime/rows.h"
#include "runtime/table.h"

namespace voxops::roipoint {

void gradient_on_cpu(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                     const std::optional<View>& grad_points,
                     const std::optional<View>& grad_features, const Check& check,
                     const Context& context) {
  const ConstTable slots(indices);
  check.indices("indices", slots, {kNoCell, points}, context);
  if (has_nothing_to_fill(grad_points) && has_nothing_to_fill(grad_features)) return;
  const auto find_cells = [&](int64_t batch, Range rows, int64_t* cells) {
    read_indices(slots, batch, rows, cells);
  };

  const int64_t columns = grad_features ? grad_pooled.shape[3] : 3;
  const RowSums sums({slots.batches(), slots.rows(), points, columns}, find_cells, context);
  const auto sum_into = [&](const std::optional<View>& grad, Range part) {
    if (has_nothing_to_fill(grad)) return;
    if (grad_pooled.empty()) return fill_zeros(Table(*grad, 2), context);
    sums.sum(Rows(ConstTable(slice(grad_pooled, 3, part), 3), context), Table(*grad, 2));
  };
  sum_into(grad_points, {0, 3});
  sum_into(grad_features, {3, columns});
}

}  // namespace voxops::roipoint
