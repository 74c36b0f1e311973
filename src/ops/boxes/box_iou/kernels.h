// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <optional>

#include "tensor/table.h"
#include "voxops/box_iou.h"
#include "voxops/context.h"

namespace voxops::ops::boxes::box_iou {

struct Comparison {
  ConstTable a;
  ConstTable b;
  std::optional<BoxOrigin> origin;  // none for the bird's-eye view
  OverlapMeasure measure;
  bool aligned;
  Table result;  // a row for each of a
};

void compare_on_cpu(const Comparison& job, const Context& context);
void compare_on_cuda(const Comparison& job, const Context& context);

}  // namespace voxops::ops::boxes::box_iou
