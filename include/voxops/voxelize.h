// Points to voxels. A point's voxel is floor((point - lowest) / size), if the grid has that one.
//
//   points  (N, F)   any float type, with x, y and z first
//
// The arithmetic is in float32, unless the points are float64. The outputs are contiguous, and all
// but `voxels` are int64; the inputs may have any strides.
#pragma once

#include <array>
#include <cstdint>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops {

// An axis has (highest - lowest) / size voxels, rounded, halves up. That is at most 2^30, and their
// product is below 2^62.
struct VoxelSpace {
  std::array<double, 3> size;
  std::array<double, 3> lowest;
  std::array<double, 3> highest;
};

// `coords` is (N, 3): (x, y, z), or (-1, -1, -1) outside the grid.
void voxel_coords(const ConstView& points, const VoxelSpace& space, const View& coords,
                  const Context& context = {});

// Voxels are numbered in the order of their first points. The first V of them are kept, and each
// keeps its first `max_points`.
struct VoxelLists {
  View coords;  // (V, 3), of which the first `total` mean anything
  View counts;  // (V), likewise
  View slots;   // (N): voxel * max_points + the point's index in it, or -1
  View total;   // (1)
};

// How many voxels there are depends on the points, so voxelizing takes two calls.
void assign_voxels(const ConstView& points, const VoxelSpace& space, int64_t max_points,
                   const VoxelLists& lists, const Context& context = {});

// `voxels` is (total, max_points, F), in the points' type, and zero where no slot names it. A slot
// out of range is skipped. The others must differ, as those of `assign_voxels` do.
void fill_voxels(const ConstView& points, const ConstView& slots, const View& voxels,
                 const Context& context = {});

}  // namespace voxops
