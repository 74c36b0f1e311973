// The CUDA kernels. They take checked arguments, which may be empty.
#pragma once

#include "runtime/table.h"
#include "voxops/voxel_pool.h"

namespace voxops::voxels {

void pool_on_cuda(const ConstTable& coords, const ConstView& features, const VoxelGrid& grid,
                  const Table& output, const Context& context);

void gradient_on_cuda(const ConstView& grad_output, const ConstTable& coords, const VoxelGrid& grid,
                      const View& grad_features, const Context& context);

}  // namespace voxops::voxels
