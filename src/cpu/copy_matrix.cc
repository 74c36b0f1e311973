#include "cpu/copy_matrix.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/range.h"
#include "cpu/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/copy_matrix.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::cpu::HWY_NAMESPACE {
namespace {

template <class From, class To>
void copy_line(const From* from, int64_t from_stride, To* to, int64_t to_stride, int64_t count) {
  using D = hn::ScalableTag<Real<From>>;
  const D d;
  int64_t i = 0;
  if (to_stride == 1 && from_stride == 1) {
    for (; i + kLanes<D> <= count; i += kLanes<D>) store(load(d, from + i), d, to + i);
  } else if (to_stride == 1) {
    for (; i + kLanes<D> <= count; i += kLanes<D>) {
      store(load_runs<1>(d, from + i * from_stride, Strided{from_stride}), d, to + i);
    }
  }
  const hn::CappedTag<Real<From>, 1> one;
  for (; i < count; ++i) store(load(one, from + i * from_stride), one, to + i * to_stride);
}

// How many lanes a shuffle reaches without crossing a 128-bit block.
template <class R>
constexpr int64_t kBlockLanes = 16 / sizeof(R);

// Transposes kLanes rows of kBlockLanes columns. The loads do the part that crosses 128-bit blocks.
template <class D, class From, class To>
HWY_INLINE void transpose_block(D d, const From* from, int64_t from_stride, To* to,
                                int64_t to_stride) {
  constexpr int64_t kCount = kBlockLanes<hn::TFromD<D>>;
  std::array<hn::Vec<D>, kCount> v;
  for (int64_t i = 0; i < kCount; ++i) {
    v[i] = load_runs<kCount>(d, from + i * from_stride, Strided{kCount * from_stride});
  }
  for (int64_t round = 1; round < kCount; round *= 2) {
    const auto old = v;
    for (int64_t i = 0; i < kCount / 2; ++i) {
      v[2 * i] = hn::InterleaveLower(d, old[i], old[i + kCount / 2]);
      v[2 * i + 1] = hn::InterleaveUpper(d, old[i], old[i + kCount / 2]);
    }
  }
  for (int64_t i = 0; i < kCount; ++i) store(v[i], d, to + i * to_stride);
}

template <int64_t kRows, class T>
HWY_INLINE void prefetch_column(const T* from, int64_t stride) {
  for (int64_t row = 0; row < kRows; ++row) prefetch(from + row * stride);
}

// to[column * to_stride + row] = from[row * from_stride + column], for at least one whole block. A
// partial last block overlaps the one before it, so nothing is masked.
template <class D, class From, class To>
void transpose(D d, const From* from, int64_t from_stride, To* to, int64_t to_stride, int64_t rows,
               int64_t columns) {
  constexpr int64_t kRows = kLanes<D>;
  constexpr int64_t kColumns = kBlockLanes<hn::TFromD<D>>;
  // Tiles of the long side that stay in L1, a few rows at a time: channels are often a power of two
  // apart, and more rows than the cache has ways would evict each other.
  constexpr int64_t kStretch = 256;
  const auto block = [=](int64_t row, int64_t column) HWY_ATTR {
    const int64_t r = std::min(row, rows - kRows);
    const int64_t c = std::min(column, columns - kColumns);
    transpose_block(d, from + r * from_stride + c, from_stride, to + c * to_stride + r, to_stride);
  };
  if (rows > columns) {
    for (int64_t start = 0; start < rows; start += kStretch) {
      const int64_t stop = std::min(start + kStretch, rows);
      for (int64_t column = 0; column < columns; column += kColumns) {
        for (int64_t row = start; row < stop; row += kRows) block(row, column);
      }
    }
    return;
  }
  for (int64_t start = 0; start < columns; start += kStretch) {
    const int64_t stop = std::min(start + kStretch, columns);
    for (int64_t row = 0; row < rows; row += kRows) {
      const From* first = from + std::min(row, rows - kRows) * from_stride;
      for (int64_t column = start; column < stop; column += kColumns) {
        if (column * sizeof(From) % kCacheLine == 0 && column + kStretch < columns) {
          prefetch_column<kRows>(first + column + kStretch, from_stride);
        }
        block(row, column);
      }
    }
  }
}

// De-interleaves (x, y, z) triples into three arrays. Returns how many it did, in whole vectors.
template <class From, class To>
int64_t split_triples(const From* from, To* to, int64_t to_stride, int64_t count) {
  using D = hn::ScalableTag<Real<From>>;
  const D d;
  int64_t i = 0;
  for (; i + kLanes<D> <= count; i += kLanes<D>) {
    std::array<hn::Vec<Stored<From, D>>, 3> xyz;
    hn::LoadInterleaved3(Stored<From, D>(), as_raw(from + 3 * i), xyz[0], xyz[1], xyz[2]);
    for (int axis = 0; axis < 3; ++axis) {
      store(widen<From>(d, xyz[axis]), d, to + axis * to_stride + i);
    }
  }
  return i;
}

// Interleaves three arrays into (x, y, z) triples. Returns how many it did, in whole vectors.
template <class From, class To>
int64_t join_triples(const From* from, int64_t from_stride, To* to, int64_t count) {
  using D = hn::ScalableTag<Real<From>>;
  const D d;
  int64_t i = 0;
  for (; i + kLanes<D> <= count; i += kLanes<D>) {
    hn::StoreInterleaved3(
        narrow<To>(d, load(d, from + i)), narrow<To>(d, load(d, from + from_stride + i)),
        narrow<To>(d, load(d, from + 2 * from_stride + i)), Stored<To, D>(), as_raw(to + 3 * i));
  }
  return i;
}

template <class From, class To>
void copy_as(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) {
  using R = Real<From>;
  const auto* source = static_cast<const From*>(from.data);
  auto* target = static_cast<To*>(to.data);

  // Transpose both sides if that makes the target column-major, so that only one case is left.
  const bool unordered = to.row_stride != 1 && to.column_stride != 1;
  if (rows == 1 || (columns > 1 && (unordered ? columns > rows : to.row_stride != 1))) {
    from = from.transposed();
    to = to.transposed();
    std::swap(rows, columns);
  }
  if (to.column_stride == rows * to.row_stride && from.column_stride == rows * from.row_stride) {
    rows *= std::exchange(columns, 1);  // both are contiguous, so flatten them
  }
  Range left_rows{0, rows};
  Range left_columns{0, columns};
  if (from.column_stride == 1 && to.row_stride == 1 && columns > 1) {
    using Wide = hn::CappedTag<R, 32 / sizeof(R)>;
    using Narrow = hn::CappedTag<R, kBlockLanes<R>>;
    if (columns == 3 && from.row_stride == 3) {
      left_rows.begin = split_triples(source, target, to.column_stride, rows);
    } else if (rows == 3 && to.column_stride == 3) {
      left_columns.begin = join_triples(source, from.row_stride, target, columns);
    } else if (columns >= kBlockLanes<R> && rows >= kLanes<Wide>) {
      return transpose(Wide(), source, from.row_stride, target, to.column_stride, rows, columns);
    } else if (columns >= kBlockLanes<R> && rows >= kLanes<Narrow>) {
      return transpose(Narrow(), source, from.row_stride, target, to.column_stride, rows, columns);
    }
  }
  for (int64_t c = left_columns.begin; c < columns && left_rows.size() > 0; ++c) {
    copy_line(source + left_rows.begin * from.row_stride + c * from.column_stride, from.row_stride,
              target + left_rows.begin * to.row_stride + c * to.column_stride, to.row_stride,
              left_rows.size());
  }
}

void copy_any_type(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) {
  auto* copy = copy_as<float, float>;
  if (size_of(from.dtype) == 8) {
    copy = copy_as<double, double>;
  } else if (is_half(from.dtype) && is_half(to.dtype)) {
    copy = copy_as<uint16_t, uint16_t>;
  } else if (is_half(from.dtype)) {
    copy = from.dtype == DType::kFloat16 ? copy_as<Float16, float> : copy_as<BFloat16, float>;
  } else if (is_half(to.dtype)) {
    copy = to.dtype == DType::kFloat16 ? copy_as<float, Float16> : copy_as<float, BFloat16>;
  }
  copy(from, to, rows, columns);
}

}  // namespace
}  // namespace voxops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::cpu {

void copy_matrix(ConstMatrix from, Matrix to, int64_t rows, int64_t columns) {
  VOXOPS_DISPATCH(copy_any_type)(from, to, rows, columns);
}

}  // namespace voxops::cpu
#endif
