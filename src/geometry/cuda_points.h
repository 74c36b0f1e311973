// Points padded to four values, so that one aligned load reads each.
#pragma once

#include <array>

#include "base/scratch.h"
#include "cuda/copy.h"
#include "cuda/elements.h"

namespace voxops::geometry {

using namespace cuda;

// x, y, z and padding.
template <class R>
using PackedPoint = Pack<R, 4>;

template <class R>
__device__ __forceinline__ std::array<R, 3> position_of(const PackedPoint<R> point) {
  return {point.values[0], point.values[1], point.values[2]};
}

template <class R>
Scratch<PackedPoint<R>> pack_points(const ConstTable& points, const Context& context) {
  Scratch<PackedPoint<R>> packed(context, points.batches() * points.rows());
  copy_table(points, {{packed.data(), kDType<R>, {points.batches(), points.rows(), 4}}, 2},
             context);
  return packed;
}

}  // namespace voxops::geometry
