// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <array>
#include <cstdint>

#include "tensor/table.h"
#include "voxops/voxel_query.h"

namespace voxops::ops::points::voxel_query {

struct Query {
  ConstTable points;
  ConstTable centers;
  ConstTable cells;
  const void* table;
  DType table_type;
  std::array<int64_t, 4> table_shape;
  std::array<int64_t, 4> table_strides;
  VoxelNeighbourhood around;
  int64_t* indices;
  int64_t* counts;
  int64_t slots;
};

void query_on_cpu(const Query& query, const Context& context);
void query_on_cuda(const Query& query, const Context& context);

}  // namespace voxops::ops::points::voxel_query
