// Parts of views, their sizes, and the memory that they span.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <limits>

#include "base/dtype.h"
#include "base/range.h"
#include "voxops/view.h"

namespace voxops::inline tensor {

// `view` with one axis narrowed to `range`.
template <class Void>
BasicView<Void> slice(BasicView<Void> view, int axis, Range range) {
  view.data = advance(view.data, view.dtype, range.begin * view.strides[axis]);
  view.shape[axis] = range.size();
  return view;
}

// Of the sizes from axis `first` on, or the largest integer if that is less.
inline int64_t capped_product(const Dims& sizes, int first = 0) {
  int64_t count = 1;
  for (int axis = first; axis < sizes.rank(); ++axis) {
    if (__builtin_mul_overflow(count, sizes[axis], &count)) {
      count = std::numeric_limits<int64_t>::max();
    }
  }
  return count;
}

inline int64_t per_batch(const Dims& shape) { return capped_product(shape, 1); }

// The distance, in elements, between a view's lowest and highest addresses.
inline int64_t max_offset(const ConstView& view) {
  int64_t span = 0;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    span += (view.shape[axis] - 1) * std::abs(view.strides[axis]);
  }
  return span;
}

// Whether the address ranges that two views span intersect.
bool may_overlap(const ConstView& a, const ConstView& b);

}  // namespace voxops::inline tensor
