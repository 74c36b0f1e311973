// The CPU and CUDA kernels. They take checked arguments, which may be empty.
#pragma once

#include "lift_splat/lists.h"

namespace voxops::splat {

void plan_on_cpu(const ConstTable& coords, const VoxelGrid& grid, Frustum frustum,
                 const Lists& by_cell, const Lists& by_pixel, const Context& context);
void plan_on_cuda(const ConstTable& coords, const VoxelGrid& grid, Frustum frustum,
                  const Lists& by_cell, const Lists& by_pixel, const Context& context);

void list_on_cpu(const ConstTable& owners, const ConstTable& partners, const Lists& lists,
                 const Context& context);
void list_on_cuda(const Pairs& pairs, const Lists& lists, const Context& context);

void splat_on_cpu(const ConstLists& by_cell, const ConstTable& depth, const ConstTable& features,
                  const Table& output, const Context& context);
void splat_on_cuda(const ConstLists& by_cell, const ConstTable& depth, const ConstTable& features,
                   const Table& output, const Context& context);

void gradients_on_cpu(const Gradients& job, const Context& context);
void gradients_on_cuda(const Gradients& job, const Context& context);

}  // namespace voxops::splat
