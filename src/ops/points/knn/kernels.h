// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "tensor/clouds.h"
#include "voxops/context.h"

namespace voxops::ops::points::knn {

struct Search {
  Clouds points;
  Clouds queries;
  Table distances;  // a contiguous row for each query
  int64_t* indices;

  constexpr int64_t k() const { return distances.columns(); }
  constexpr int64_t dimensions() const { return points.table().columns(); }
};

void search_on_cpu(const Search& search, const Context& context);
void search_on_cuda(const Search& search, const Context& context);

}  // namespace voxops::ops::points::knn
