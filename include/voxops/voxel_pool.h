// Sums the features of the points in each cell of a grid.
//
//   coords    (B, ..., 3)      int32 or int64 (x, y, z)
//   features  (B, ..., C)      any float type, as many points as coords
//   output    (B, C, Y, X), or (B, C, Z, Y, X) with keep_z; fastest stored channels-last
//
// A point counts if 0 <= x < X, 0 <= y < Y and 0 <= z < Z. A cell's points are added in order.
// Every view may have any strides.
#pragma once

#include <cstdint>

#include "voxops/context.h"
#include "voxops/view.h"
#include "voxops/voxel_grid.h"

namespace voxops {

void voxel_pool(const ConstView& coords, const ConstView& features, const VoxelGrid& grid,
                const View& output, const Context& context = {});

// Gives each point its cell's gradient, or zeros. grad_features is contiguous.
void voxel_pool_backward(const ConstView& grad_output, const ConstView& coords,
                         const VoxelGrid& grid, const View& grad_features,
                         const Context& context = {});

}  // namespace voxops
