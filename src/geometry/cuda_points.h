// Points padded with zeros to four values, so that one aligned load reads each.
#pragma once

#include <algorithm>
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

// A point of more than four columns takes several packs.
constexpr int64_t packs_per_point(const ConstTable& points) {
  return std::max<int64_t>(ceil_div(points.columns(), 4), 1);
}

// The table has one batch element.
template <class R>
Scratch<PackedPoint<R>> pack_points(const ConstTable& points, const Context& context) {
  const int64_t packs = packs_per_point(points);
  Scratch<PackedPoint<R>> packed(context, points.rows() * packs);
  copy_table(points, unbatched(View(packed.data(), kDType<R>, {points.rows(), 4 * packs})),
             context);
  return packed;
}

}  // namespace voxops::geometry
