// Builds the CSR patterns that `lift_splat` multiplies by. A frustum point is a nonzero, whose row
// is its cell and whose column is its pixel.
#pragma once

#include <cstdint>

#include "primitives/csr/csr.h"
#include "tensor/table.h"
#include "voxops/context.h"
#include "voxops/voxel_grid.h"

namespace voxops::ops::pooling::lift_splat {

// Points count through (cams, D, H, W), and pixels through (cams, H, W).
struct Frustum {
  int32_t depths;
  int32_t camera_pixels;  // H * W

  constexpr int32_t pixel_of(int32_t point) const {
    return point / camera_pixels / depths * camera_pixels + point % camera_pixels;
  }
  constexpr int32_t nearest_point_of(int32_t pixel) const {
    return pixel / camera_pixels * depths * camera_pixels + pixel % camera_pixels;
  }
};

struct Plan {
  ConstTable coords;
  VoxelGrid grid;
  Frustum frustum;
  primitives::csr::Csr by_cell;
  primitives::csr::Csr by_pixel;  // its transpose
};

// Any pattern, as a row and a column for each nonzero.
struct Coo {
  ConstTable rows;
  ConstTable columns;
};

void plan_on_cpu(const Plan& plan, const Context& context);
void plan_on_cuda(const Plan& plan, const Context& context);

void compress_on_cpu(const Coo& coo, const primitives::csr::Csr& csr, const Context& context);
void compress_on_cuda(const Coo& coo, const primitives::csr::Csr& csr, const Context& context);

}  // namespace voxops::ops::pooling::lift_splat
