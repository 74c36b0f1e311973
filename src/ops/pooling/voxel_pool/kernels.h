// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "tensor/table.h"
#include "voxops/context.h"
#include "voxops/voxel_pool.h"

namespace voxops::ops::pooling::voxel_pool {

void pool_on_cpu(const ConstTable& coords, const ConstTable& features, const VoxelGrid& grid,
                 const Table& output, const Context& context);
void pool_on_cuda(const ConstTable& coords, const ConstView& features, const VoxelGrid& grid,
                  const Table& output, const Context& context);

void gradient_on_cpu(const ConstTable& grad_output, const ConstTable& coords, const VoxelGrid& grid,
                     const Table& grad_features, const Context& context);
void gradient_on_cuda(const ConstView& grad_output, const ConstTable& coords, const VoxelGrid& grid,
                      const View& grad_features, const Context& context);

}  // namespace voxops::ops::pooling::voxel_pool
