// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include "tensor/clouds.h"
#include "voxops/box.h"
#include "voxops/context.h"

namespace voxops::ops::boxes::points_in_boxes {

struct Scene {
  Clouds points;
  Clouds boxes;
  BoxOrigin origin;
};

void first_on_cpu(const Scene& scene, int64_t* first, const Context& context);
void first_on_cuda(const Scene& scene, int64_t* first, const Context& context);

// The clouds are dense.
void mask_on_cpu(const Scene& scene, bool* mask, const Context& context);
void mask_on_cuda(const Scene& scene, bool* mask, const Context& context);

}  // namespace voxops::ops::boxes::points_in_boxes
