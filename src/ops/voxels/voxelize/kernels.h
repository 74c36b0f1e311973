// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <array>

#include "tensor/table.h"
#include "voxops/context.h"
#include "voxops/voxelize.h"

namespace voxops::ops::voxels::voxelize {

struct Gridding {
  ConstTable points;
  VoxelSpace space;
  std::array<int64_t, 3> counts;  // of voxels along each axis

  constexpr int64_t cells() const { return counts[0] * counts[1] * counts[2]; }
  constexpr int64_t cell_at(int64_t x, int64_t y, int64_t z) const {
    return x < 0 ? -1 : (z * counts[1] + y) * counts[0] + x;
  }
};

struct Assignment {
  int64_t max_points;
  int64_t max_voxels;
  int64_t* coords;
  int64_t* counts;
  int64_t* slots;
  int64_t* total;
};

void coords_on_cpu(const Gridding& gridding, int64_t* coords, const Context& context);
void coords_on_cuda(const Gridding& gridding, int64_t* coords, const Context& context);

void assign_on_cpu(const Gridding& gridding, const Assignment& assignment, const Context& context);
void assign_on_cuda(const Gridding& gridding, const Assignment& assignment, const Context& context);

void fill_on_cpu(const ConstTable& points, const ConstTable& slots, const Table& rows,
                 const Context& context);
void fill_on_cuda(const ConstTable& points, const ConstTable& slots, const Table& rows,
                  const Context& context);

}  // namespace voxops::ops::voxels::voxelize
