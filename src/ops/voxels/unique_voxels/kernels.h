// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <cstdint>

#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::voxels::unique_voxels {

struct Results {
  int64_t* voxels;
  int64_t* counts;
  int64_t* inverse;
  int64_t* total;
};

void unique_on_cpu(const ConstTable& coords, const Results& results, const Context& context);
void unique_on_cuda(const ConstTable& coords, const Results& results, const Context& context);

}  // namespace voxops::ops::voxels::unique_voxels
