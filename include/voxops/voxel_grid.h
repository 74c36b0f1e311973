// The size of a grid of voxels, and whether its cells are voxels or pillars.
#pragma once

#include <cstdint>

namespace voxops {

struct VoxelGrid {
  int64_t x;
  int64_t y;
  int64_t z;
  bool keep_z = false;  // otherwise a cell is a whole pillar, and z only filters
};

}  // namespace voxops
