// Finds the k points nearest to each query, nearest first.
//
//   points     (B, N, D)   any float type; N and M are below 2^31 - 1
//   queries    (B, M, D)   the same, or one is float32 and the other a half type
//   distances  (B, M, k)   points' type: Euclidean
//   indices    (B, M, k)   int64
//
// A squared distance is summed in column order, with each operation rounded, and equal ones go to
// the lowest index. A NaN is near nothing, and a missing neighbour is (inf, 0). The outputs are
// contiguous; the inputs may have any strides.
#pragma once

#include "voxops/context.h"
#include "voxops/stacked.h"
#include "voxops/view.h"

namespace voxops {

void knn(const ConstView& points, const ConstView& queries, const View& distances,
         const View& indices, const Context& context = {});

// `points` and `queries` have as many clouds. The outputs are (M, k).
void knn_stacked(const Stacked& points, const Stacked& queries, const View& distances,
                 const View& indices, const Context& context = {});

}  // namespace voxops
