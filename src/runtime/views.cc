#include "runtime/views.h"

#include <bit>

#include "runtime/dtype.h"

namespace voxops {
namespace {

Range addresses_of(const ConstView& view) {
  const auto first = std::bit_cast<intptr_t>(view.data);
  Range bytes{first, first + size_of(view.dtype)};
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const int64_t reach = (view.shape[axis] - 1) * view.strides[axis] * size_of(view.dtype);
    (reach < 0 ? bytes.begin : bytes.end) += reach;
  }
  return bytes;
}

}  // namespace

bool may_overlap(const ConstView& a, const ConstView& b) {
  if (a.empty() || b.empty()) return false;
  const Range first = addresses_of(a);
  const Range second = addresses_of(b);
  return first.begin < second.end && second.begin < first.end;
}

bool may_overlap_itself(const ConstView& view) {
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const int64_t stride = std::abs(view.strides[axis]);
    int64_t inner_reach = 0;
    for (int other = 0; other < view.shape.rank(); ++other) {
      const int64_t step = std::abs(view.strides[other]);
      if (other != axis && step <= stride) inner_reach += (view.shape[other] - 1) * step;
    }
    if (view.shape[axis] > 1 && stride <= inner_reach) return true;
  }
  return false;
}

}  // namespace voxops
