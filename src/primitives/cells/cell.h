// From a point's voxel coordinates to its cell in a flattened grid.
#pragma once

#include <cstdint>

#include "voxops/voxel_grid.h"

namespace voxops::primitives::cells {

// A point's cell within its batch element, or -1 outside the grid. The arithmetic is unsigned, so
// that one comparison rejects negative coordinates too, and overflow is harmless.
constexpr int64_t cell_of(const VoxelGrid& grid, uint64_t x, uint64_t y, uint64_t z) {
  const bool inside = x < static_cast<uint64_t>(grid.x) && y < static_cast<uint64_t>(grid.y) &&
                      z < static_cast<uint64_t>(grid.z);
  const uint64_t layer = grid.keep_z ? static_cast<uint64_t>(grid.y) * grid.x : 0;
  return inside ? static_cast<int64_t>(z * layer + y * grid.x + x) : -1;
}

}  // namespace voxops::primitives::cells
