// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <cstdint>

#include "ops/rulebook.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::sparse::sparse_max_pool {

struct Pooling {
  ConstTable features;
  Rulebook sources;
  Table output;
  int64_t* winners;  // or null
};

void pool_on_cpu(const Pooling& job, const Context& context);
void pool_on_cuda(const Pooling& job, const Context& context);

}  // namespace voxops::ops::sparse::sparse_max_pool
