// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "geometry/boxes/box.h"
#include "tensor/table.h"
#include "voxops/roiaware_pool3d.h"

namespace voxops::ops::pooling::roiaware_pool3d {

struct Scene {
  ConstTable points;
  ConstTable features;
  ConstTable boxes;
  RoiPooling pooling;
  std::array<int64_t, 3> grid;

  constexpr int64_t cells() const { return grid[0] * grid[1] * grid[2]; }
  constexpr bool is_max() const { return pooling.reduction == Reduction::kMax; }

  // Of a point that is inside the box.
  template <class R>
  constexpr int64_t cell_of(const geometry::boxes::Box<R>& box,
                            const std::array<R, 3>& point) const {
    const R dx = point[0] - box.origin[0], dy = point[1] - box.origin[1];
    const int64_t x =
        step_of(dx * box.cos + dy * box.sin + box.half_length, 2 * box.half_length, grid[0]);
    const int64_t y =
        step_of(dy * box.cos - dx * box.sin + box.half_width, 2 * box.half_width, grid[1]);
    const int64_t z =
        step_of(point[2] - box.origin[2] - box.lowest, box.highest - box.lowest, grid[2]);
    return (x * grid[1] + y) * grid[2] + z;
  }

 private:
  // A side of zero or infinite length gives NaN, and so the first cell.
  template <class R>
  static constexpr int64_t step_of(R offset, R side, int64_t steps) {
    const auto count = static_cast<R>(steps);
    const R place = std::min(std::max(R{0}, offset / (side / count)), count);
    return std::min(static_cast<int64_t>(place), steps - 1);
  }
};

// `output` and `grad_output` have a batch element for each box, and a row for each cell.

void pool_on_cpu(const Scene& scene, const Table& output, const Context& context);
void pool_on_cuda(const Scene& scene, const Table& output, const Context& context);

void gradient_on_cpu(const Scene& scene, const ConstTable& grad_output, const Table& grad_features,
                     const Context& context);
void gradient_on_cuda(const Scene& scene, const ConstTable& grad_output, const Table& grad_features,
                      const Context& context);

}  // namespace voxops::ops::pooling::roiaware_pool3d
