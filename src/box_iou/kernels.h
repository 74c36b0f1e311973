// The CPU and CUDA kernels. They take checked arguments, none of them empty.
#pragma once

#include <optional>

#include "runtime/table.h"
#include "voxops/box_iou.h"

namespace voxops::overlaps {

struct Comparison {
  ConstTable a;
  ConstTable b;
  std::optional<BoxOrigin> origin;  // none, seen from above
  OverlapMeasure measure;
  bool aligned;
  Table result;  // a row for each of a
};

void compare_on_cpu(const Comparison& job, const Context& context);
void compare_on_cuda(const Comparison& job, const Context& context);

}  // namespace voxops::overlaps
