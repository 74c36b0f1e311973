#include "tensor/views.h"

#include <bit>

#include "base/dtype.h"

namespace voxops::inline tensor {
namespace {

Range addresses_of(const ConstView& view) {
  const auto first = std::bit_cast<intptr_t>(view.data);
  Range bytes{first, first + size_of(view.dtype)};
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const int64_t span = (view.shape[axis] - 1) * view.strides[axis] * size_of(view.dtype);
    (span < 0 ? bytes.begin : bytes.end) += span;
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

}  // namespace voxops::inline tensor
