// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <cstdint>

#include "base/scratch.h"
#include "primitives/segment_reduce/extremum.h"
#include "tensor/table.h"
#include "voxops/scatter_reduce.h"

namespace voxops::ops::voxels::scatter_reduce {

struct Scatter {
  ConstTable features;
  ConstTable index;
  Reduction reduction;
  Table output;
  int64_t* winners;  // or null

  primitives::segment_reduce::Extremum extremum() const {
    using enum primitives::segment_reduce::Extremum;
    return reduction == Reduction::kMax ? kMax : kMin;
  }
};

void reduce_on_cpu(const Scatter& job, const Context& context);
void reduce_on_cuda(const Scatter& job, const Context& context);

// How many rows name each of so many cells.
Scratch<int64_t> count_on_cpu(const ConstTable& index, int64_t cells, const Context& context);
Scratch<int64_t> count_on_cuda(const ConstTable& index, int64_t cells, const Context& context);

}  // namespace voxops::ops::voxels::scatter_reduce
