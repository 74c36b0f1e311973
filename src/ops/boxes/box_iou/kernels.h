// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <optional>

#include "geometry/boxes/box_gradient.h"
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

// Of one of the two arguments.
struct Gradient {
  geometry::boxes::Derivative of;
  ConstTable weights;  // the result's gradient, with a row for each of this argument's boxes
  Table boxes;
};

struct Gradients {
  ConstTable a;
  ConstTable b;
  std::optional<BoxOrigin> origin;
  bool aligned;
  std::optional<Gradient> of_a;
  std::optional<Gradient> of_b;
};

void compare_on_cpu(const Comparison& job, const Context& context);
void compare_on_cuda(const Comparison& job, const Context& context);

void differentiate_on_cpu(const Gradients& job, const Context& context);
void differentiate_on_cuda(const Gradients& job, const Context& context);

}  // namespace voxops::ops::boxes::box_iou
