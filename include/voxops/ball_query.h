// Finds the first S points, by index, within a radius of each centre.
//
//   points   (B, N, 3)   any float type
//   centers  (B, M, 3)   the same, or one is float32 and the other a half type
//   indices  (B, M, S)   int64
//   counts   (B, M)      int64: how many are distinct
//
// A point at distance d counts if min_radius² <= d² < radius², or if d² is zero. Spare slots repeat
// the first hit, or hold zero. The outputs are contiguous; the inputs may have any strides.
#pragma once

#include "voxops/context.h"
#include "voxops/stacked.h"
#include "voxops/view.h"

namespace voxops {

void ball_query(const ConstView& points, const ConstView& centers, double min_radius, double radius,
                const View& indices, const View& counts, const Context& context = {});

// `points` and `centers` have as many clouds. `indices` is (M, S), and `counts` is (M).
void ball_query_stacked(const Stacked& points, const Stacked& centers, double min_radius,
                        double radius, const View& indices, const View& counts,
                        const Context& context = {});

}  // namespace voxops
