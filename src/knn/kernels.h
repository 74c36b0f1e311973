// The CPU and CUDA kernels. They take checked arguments, and results that are not empty.
#pragma once

#include "runtime/table.h"

namespace voxops::neighbours {

struct Search {
  ConstTable points;
  ConstTable queries;
  Table distances;
  int64_t* indices;
};

void search_on_cpu(const Search& search, const Context& context);
void search_on_cuda(const Search& search, const Context& context);

}  // namespace voxops::neighbours
