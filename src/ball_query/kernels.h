// The CPU and CUDA kernels. They take checked arguments.
#pragma once

#include "geometry/regions.h"
#include "runtime/table.h"

namespace voxops::balls {

struct Query {
  ConstTable points;
  ConstTable centers;
  Radii radii;
  int64_t* indices;
  int64_t* counts;
  int64_t slots;
};

void query_on_cpu(const Query& query, const Context& context);
void query_on_cuda(const Query& query, const Context& context);

}  // namespace voxops::balls
