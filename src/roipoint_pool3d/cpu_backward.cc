// The backward pass: each slot's gradient is a row, and each point a cell to add it to.
#include "roipoint_pool3d/cpu.h"
#include "runtime/row_sums.h"
#include "runtime/rows.h"
#include "runtime/table.h"

namespace voxops::roipoint {

void gradient_on_cpu(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                     const std::optional<View>& grad_points,
                     const std::optional<View>& grad_features, const Check& check,
                     const Context& context) {
  const auto& [data, dtype, shape, strides] = indices;
  const ConstTable slots(
      {data, dtype, {shape[0], shape[1], shape[2], 1}, {strides[0], strides[1], strides[2], 1}}, 3);
  const auto read_indices = [&](int64_t batch, Range rows, int64_t* cells) {
    slots.for_each_run(batch, rows, [&](ConstMatrix from, Range run) {
      with_index_type(from.dtype, [&]<class Index>(Index) {
        for (int64_t i = 0; i < run.size(); ++i) {
          const int64_t index = static_cast<const Index*>(from.data)[i * from.row_stride];
          if (index < kNoCell || index >= points) {
            check.bad_index("indices", kNoCell, points, index);
          }
          *cells++ = index;
        }
      });
    });
  };

  const int64_t columns = grad_features ? grad_pooled.shape[3] : 3;
  const RowSums sums({slots.batches(), slots.rows(), points, columns}, read_indices, context);
  const auto sum_into = [&](const std::optional<View>& grad, Range part) {
    if (!grad || grad->empty()) return;
    if (grad_pooled.empty()) return fill_zeros(Table(*grad, 2), context);
    sums.sum(Rows(ConstTable(slice(grad_pooled, 3, part), 3), context), Table(*grad, 2));
  };
  sum_into(grad_points, {0, 3});
  sum_into(grad_features, {3, columns});
}

}  // namespace voxops::roipoint
