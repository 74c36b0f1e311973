// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::points::knn {

struct Search {
  ConstTable points;
  ConstTable queries;
  Table distances;
  int64_t* indices;
};

void search_on_cpu(const Search& search, const Context& context);
void search_on_cuda(const Search& search, const Context& context);

}  // namespace voxops::ops::points::knn
