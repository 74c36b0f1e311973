// Finds the k points nearest to each query, nearest first.
//
//   points     (B, N, 3)   any float type; N and M are below 2^31 - 1
//   queries    (B, M, 3)   the same, or one is float32 and the other a half type
//   distances  (B, M, k)   points' type: Euclidean
//   indices    (B, M, k)   int64
//
// Equal squared distances go to the lowest index. A NaN is near nothing, and a missing neighbour is
// (inf, 0). The outputs are contiguous; the inputs may have any strides.
#pragma once

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

void knn(const ConstView& points, const ConstView& queries, const View& distances,
         const View& indices, const Context& context = {});

}  // namespace voxops
