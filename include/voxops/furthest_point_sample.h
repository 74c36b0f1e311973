// Starts at point 0, and repeatedly takes the point furthest from all that it has taken.
//
//   points     (B, N, 3)   any float type; N < 2^31 - 1, and not 0 if there are samples
//   distances  (B, N, N)   the same: row i says how far each point is from point i
//   samples    (B, m)      int64, contiguous
//
// Ties go to the lowest index. After the start, a point that is not finite is never taken; a
// distance that is NaN is skipped. The inputs may have any strides.
#pragma once

#include "voxops/context.h"
#include "voxops/stacked.h"
#include "voxops/view.h"

namespace voxops {

void furthest_point_sample(const ConstView& points, const View& samples,
                           const Context& context = {});

// No cloud may be empty if there are samples. On CUDA, one that is gets zeros.
void furthest_point_sample_stacked(const Stacked& points, const View& samples,
                                   const Context& context = {});

void furthest_point_sample_by_distances(const ConstView& distances, const View& samples,
                                        const Context& context = {});

}  // namespace voxops
