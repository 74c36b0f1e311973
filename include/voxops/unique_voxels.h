// The distinct rows of a table of integers, ascending, with column 0 the most significant. A row
// with a negative coordinate is dropped.
//
//   coords  (N, K)  int32 or int64, with any strides. On CUDA, N is below 2^32
#pragma once

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

// All are int64 and contiguous.
struct UniqueVoxels {
  View voxels;   // (N, K), of which the first `total` rows mean anything
  View counts;   // (N), likewise: how many rows of `coords` each stands for
  View inverse;  // (N): each row's voxel, or -1
  View total;    // (1)
};

void unique_voxels(const ConstView& coords, const UniqueVoxels& results,
                   const Context& context = {});

}  // namespace voxops
