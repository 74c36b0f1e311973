// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <array>
#include <cstdint>

#include "tensor/table.h"
#include "voxops/roiaware_pool3d.h"

namespace voxops::ops::pooling::roiaware_pool3d {

struct Scene {
  ConstTable points;
  ConstTable features;
  ConstTable boxes;
  RoiPooling pooling;
  std::array<int32_t, 3> grid;

  constexpr int64_t cells() const { return int64_t{grid[0]} * grid[1] * grid[2]; }
  constexpr bool is_max() const { return pooling.reduction == Reduction::kMax; }
};

// `output` and `grad_output` have a batch element for each box, and a row for each cell.

void pool_on_cpu(const Scene& scene, const Table& output, const Context& context);
void pool_on_cuda(const Scene& scene, const Table& output, const Context& context);

void gradient_on_cpu(const Scene& scene, const ConstTable& grad_output, const Table& grad_features,
                     const Context& context);
void gradient_on_cuda(const Scene& scene, const ConstTable& grad_output, const Table& grad_features,
                      const Context& context);

}  // namespace voxops::ops::pooling::roiaware_pool3d
