// Any view as a batch of tables: a row per point or voxel, a column per channel.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/divisor.h"
#include "base/dtype.h"
#include "base/range.h"
#include "tensor/matrix.h"
#include "tensor/views.h"
#include "voxops/view.h"

namespace voxops::inline tensor {

// The first axis is the batch, one is the columns, and the rest, flattened in order, are the rows.
// With a `column_axis` of 0, there is one column.
template <class Void>
class BasicTable {
 public:
  BasicTable(const BasicView<Void>& view, int column_axis)
      : data_(view.data),
        dtype_(view.dtype),
        batch_{view.shape[0], view.strides[0]},
        columns_(column_axis == 0 ? Axis{1, 1}
                                  : Axis{view.shape[column_axis], view.strides[column_axis]}) {
    row_axes_[0] = {1, 1};
    for (int axis = view.shape.rank() - 1; axis > 0; --axis) {
      if (axis != column_axis) add_row_axis({view.shape[axis], view.strides[axis]});
    }

    if (elements() == 0) {  // `data` may be null, and no offset may be added to that
      batch_.stride = columns_.stride = 0;
      for (Axis& axis : row_axes_) axis.stride = 0;
    }
  }

  explicit BasicTable(const BasicView<Void>& view) : BasicTable(view, 0) {}

  constexpr Void* data() const { return data_; }
  constexpr DType dtype() const { return dtype_; }
  constexpr int64_t batches() const { return batch_.size; }
  constexpr int64_t rows() const { return rows_; }
  constexpr int64_t columns() const { return columns_.size; }
  int64_t elements() const { return batches() * rows() * columns(); }
  int64_t bytes() const { return elements() * size_of(dtype_); }

  constexpr int64_t batch_stride() const { return batch_.stride; }
  constexpr int64_t row_stride() const { return row_axes_[0].stride; }
  constexpr int64_t column_stride() const { return columns_.stride; }

  // Rows come in runs of this many, each one stride from the last.
  constexpr int64_t run_length() const { return row_axes_[0].size; }

  // Whether all of a batch element's rows are one stride apart.
  bool is_matrix() const { return row_rank_ == 1; }

  // Whether each row's columns are adjacent too.
  bool has_dense_rows() const { return is_matrix() && (columns() == 1 || column_stride() == 1); }

  // Whether a batch element is contiguous channels-first (planar), or channels-last (interleaved).
  bool is_planar() const {
    return is_matrix() && row_stride() == 1 && (columns() == 1 || column_stride() == rows());
  }
  bool is_interleaved() const {
    return has_dense_rows() && (rows() == 1 || row_stride() == columns());
  }

  // Whether one of those holds, and the batch elements are contiguous too.
  bool is_gapless() const {
    return (is_planar() || is_interleaved()) &&
           (batches() == 1 || batch_stride() == rows() * columns());
  }

  // Whether every row can be read with aligned loads of `bytes`, with none left over.
  bool is_packed(int64_t bytes) const {
    const int64_t count = bytes / size_of(dtype_);
    const auto keeps_in_step = [count](Axis axis) {
      return axis.size <= 1 || axis.stride % count == 0;
    };
    return column_stride() == 1 && columns() % count == 0 &&
           std::bit_cast<uintptr_t>(data_) % bytes == 0 && keeps_in_step(batch_) &&
           std::ranges::all_of(row_axes_, keeps_in_step);
  }

  // With the rows of all batch elements end to end.
  BasicTable as_one_batch() const {
    BasicTable table = *this;
    table.add_row_axis(std::exchange(table.batch_, {1, 0}));
    return table;
  }

  // With every element a row: batch by batch, and column by column.
  BasicTable as_one_column() const {
    BasicTable table = *this;
    table.add_row_axis(std::exchange(table.columns_, {1, 0}));
    return table.as_one_batch();
  }

  // The rows from `row` on, for as long as they stay one stride apart.
  BasicMatrix<Void> at(int64_t batch, int64_t row) const {
    return {advance(data_, dtype_, batch * batch_.stride + offset_of(row)), dtype_, row_stride(),
            column_stride()};
  }

  // Calls `visit(matrix, run)` for each run of evenly spaced rows.
  template <class Visit>
  void for_each_run(int64_t batch, Range rows, const Visit& visit) const {
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t end =
          is_matrix() ? rows.end : std::min(rows.end, round_up(row + 1, run_length()));
      visit(at(batch, row), Range{row, end});
      row = end;
    }
  }

  // In elements, from the batch element's first row. For a matrix it is one multiplication.
  constexpr int64_t offset_of(int64_t row) const {
    int64_t offset = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int axis = 0; axis + 1 < row_rank_; ++axis) {
      offset += row % row_sizes_[axis] * row_axes_[axis].stride;
      row = row / row_sizes_[axis];
    }
    return offset + row * row_axes_[row_rank_ - 1].stride;
  }

 private:
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  void add_row_axis(Axis axis) {
    if (axis.size == 1) return;
    rows_ *= axis.size;
    Axis& inner = row_axes_[row_rank_ - 1];
    if (inner.size == 1) {
      inner = axis;
    } else if (axis.stride == inner.size * inner.stride) {
      inner.size *= axis.size;
    } else {
      row_sizes_[row_rank_ - 1] = Divisor(inner.size);
      row_axes_[row_rank_++] = axis;
    }
  }

  Void* data_;
  DType dtype_;
  Axis batch_;
  Axis columns_;
  std::array<Axis, Dims::kMaxRank> row_axes_{};  // innermost first, merged where strides allow
  std::array<Divisor, Dims::kMaxRank - 1> row_sizes_;  // of all but the outermost
  int row_rank_ = 1;
  int64_t rows_ = 1;
};

using Table = BasicTable<void>;
using ConstTable = BasicTable<const void>;

inline std::optional<Table> table_of(const std::optional<View>& view, int column_axis) {
  return view ? std::optional(Table(*view, column_axis)) : std::nullopt;
}

// (N) or (N, F), as the rows of one batch element.
template <class Void>
BasicTable<Void> unbatched(const BasicView<Void>& view) {
  const int64_t columns = view.shape.rank() == 1 ? 1 : view.shape[1];
  return {
      {view.data, view.dtype, {1, view.shape[0], columns}, {0, view.strides[0], view.strides[1]}},
      2};
}

}  // namespace voxops::inline tensor
