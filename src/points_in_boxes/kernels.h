// The CPU and CUDA kernels. They take checked arguments, and results that are not empty.
#pragma once

#include "runtime/table.h"
#include "voxops/box.h"

namespace voxops::holders {

struct Scene {
  ConstTable points;
  ConstTable boxes;
  BoxOrigin origin;
};

void first_on_cpu(const Scene& scene, int64_t* first, const Context& context);
void first_on_cuda(const Scene& scene, int64_t* first, const Context& context);

void mask_on_cpu(const Scene& scene, bool* mask, const Context& context);
void mask_on_cuda(const Scene& scene, bool* mask, const Context& context);

}  // namespace voxops::holders
