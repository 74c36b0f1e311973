// Copies between a caller's weight and the kernels' own, whose output channels are adjacent.
#pragma once

#include <cstdint>

#include "base/cache.h"
#include "tensor/table.h"

namespace voxops::ops::sparse::sparse_conv {

// The distance between the matrices of two taps: an odd number of cache lines, so that the rows of
// a slice do not all fall in one set of the cache.
template <class R>
constexpr int64_t skewed(int64_t matrix) {
  constexpr int64_t kLine = kCacheLine / sizeof(R);
  return (ceil_div(matrix, kLine) | 1) * kLine;
}

// A weight as matrices whose columns are its output channels. Their rows are the taps if those are
// adjacent in memory, as in torch's layout, and otherwise the input channels. So a copy is a plain
// transpose at worst, and threads that take different slices share few cache lines.
template <class Void>
class WeightSlices {
 public:
  explicit WeightSlices(const BasicTable<Void>& weight)
      : weight_(weight),
        by_tap_(weight.rows() == 1 || !weight.is_matrix() || weight.row_stride() != 1) {}

  int64_t count() const { return by_tap_ ? weight_.rows() : weight_.columns(); }
  int64_t rows() const { return by_tap_ ? weight_.columns() : weight_.rows(); }

  BasicMatrix<Void> operator[](int64_t slice) const {
    const auto first = by_tap_ ? weight_.at(0, slice) : weight_.at(0, 0).from(0, slice);
    return {first.data, first.dtype, by_tap_ ? first.column_stride : 1, weight_.batch_stride()};
  }

  // The same slice of an array with these strides for a tap and for an input channel.
  template <class R>
  Matrix of(R* first, int64_t tap_stride, int64_t input_stride, int64_t slice) const {
    return by_tap_ ? row_major(first + slice * tap_stride, input_stride)
                   : row_major(first + slice * input_stride, tap_stride);
  }

 private:
  const BasicTable<Void>& weight_;
  bool by_tap_;
};

}  // namespace voxops::ops::sparse::sparse_conv
