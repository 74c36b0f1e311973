// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "geometry/ball.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::points::ball_query {

struct Query {
  ConstTable points;
  ConstTable centers;
  geometry::Radii radii;
  int64_t* indices;
  int64_t* counts;
  int64_t slots;
};

void query_on_cpu(const Query& query, const Context& context);
void query_on_cuda(const Query& query, const Context& context);

}  // namespace voxops::ops::points::ball_query
