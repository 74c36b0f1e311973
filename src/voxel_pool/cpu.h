// The CPU kernels. They take checked arguments, none of them empty.
#pragma once

#include "runtime/table.h"
#include "voxops/voxel_pool.h"

namespace voxops::voxels {

void pool_on_cpu(const ConstTable& coords, const ConstTable& features, const VoxelGrid& grid,
                 const Table& output, const Context& context);

void gradient_on_cpu(const ConstTable& grad_output, const ConstTable& coords, const VoxelGrid& grid,
                     const Table& grad_features, const Context& context);

}  // namespace voxops::voxels
