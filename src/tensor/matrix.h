// A strided 2D tile of any type. Its size is passed beside it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/dtype.h"
#include "voxops/view.h"

namespace voxops::inline tensor {

template <class Void>
struct BasicMatrix {
  Void* data;
  DType dtype;
  int64_t row_stride;
  int64_t column_stride;

  BasicMatrix from(int64_t row, int64_t column) const {
    return {advance(data, dtype, row * row_stride + column * column_stride), dtype, row_stride,
            column_stride};
  }
  // Of an int32 or int64 matrix.
  constexpr int64_t index_at(int64_t row, int64_t column) const {
    const int64_t at = row * row_stride + column * column_stride;
    return dtype == DType::kInt32 ? static_cast<const int32_t*>(data)[at]
                                  : static_cast<const int64_t*>(data)[at];
  }
  BasicMatrix transposed() const { return {data, dtype, column_stride, row_stride}; }
  template <class Const>
    requires std::is_const_v<Const>
  operator BasicMatrix<Const>() const {
    return {data, dtype, row_stride, column_stride};
  }
};

using Matrix = BasicMatrix<void>;
using ConstMatrix = BasicMatrix<const void>;

template <class T>
Matrix row_major(T* data, int64_t row_stride) {
  return {data, kDType<T>, row_stride, 1};
}

template <class T>
Matrix column_major(T* data, int64_t column_stride) {
  return {data, kDType<T>, 1, column_stride};
}

}  // namespace voxops::inline tensor
