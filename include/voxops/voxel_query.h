// Finds the first S points near each centre, among those that a dense table lists around its cell.
//
//   points   (N, 3)        any float type
//   centers  (M, 3)        the same, or one is float32 and the other a half type
//   cells    (M, 4)        int32 or int64: each centre's (b, z, y, x), which may lie off the grid
//   table    (B, Z, Y, X)  int32 or int64: each cell's row of `points`. One out of range is none
//   indices  (M, S)        int64
//   counts   (M)           int64: how many were found
//
// The cells within `reach` of a centre's are visited with z slowest and x fastest, and a point
// counts if d² <= radius². Spare slots repeat the first hit, or hold zero. Z * Y is below 2^31 - 1.
// The outputs are contiguous; the inputs may have any strides.
#pragma once

#include <array>
#include <cstdint>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

struct VoxelNeighbourhood {
  double radius;
  std::array<int64_t, 3> reach;  // in cells, along z, y and x: 0 to 2^31 - 1
};

void voxel_query(const ConstView& points, const ConstView& centers, const ConstView& cells,
                 const ConstView& table, const VoxelNeighbourhood& neighbourhood,
                 const View& indices, const View& counts, const Context& context = {});

}  // namespace voxops
