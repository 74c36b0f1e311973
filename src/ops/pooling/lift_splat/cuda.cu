// The pattern by cell takes a sort. Its transpose is regular, and is written directly.
#include "cuda/elements.h"
#include "ops/pooling/lift_splat/kernels.h"
#include "primitives/cells/cell.h"
#include "primitives/csr/cuda.h"

namespace voxops::ops::pooling::lift_splat {
namespace {

using namespace cuda;
using namespace primitives::cells;
using namespace primitives::csr;

struct FrustumCoo {
  ConstTable coords;
  VoxelGrid grid;
  Frustum frustum;

  __device__ int64_t row(int64_t batch, int32_t point) const {
    const Row xyz(coords, batch, point);
    return cell_of(grid, xyz.read_index(0), xyz.read_index(1), xyz.read_index(2));
  }
  __device__ int32_t column(int64_t /*batch*/, int32_t point) const {
    return frustum.pixel_of(point);
  }
};

struct GivenCoo {
  Coo coo;

  __device__ int64_t row(int64_t batch, int32_t id) const {
    return Row(coo.rows, batch, id).read_index(0);
  }
  __device__ int32_t column(int64_t batch, int32_t id) const {
    return saturate_to_int32(Row(coo.columns, batch, id).read_index(0));
  }
};

// A pixel's row is its ray: one entry for each depth.
__global__ void write_rays(const __grid_constant__ FrustumCoo coo, Csr by_pixel, Divisor pixels,
                           LaneGroups groups) {
  groups.for_each(by_pixel.batches() * by_pixel.rows(), [&](int64_t ray) {
    const Frustum frustum = coo.frustum;
    const auto pixel = static_cast<int32_t>(ray % pixels);
    for (int64_t d = groups.lane(); d < frustum.depths; d += groups.lanes()) {
      const auto point =
          static_cast<int32_t>(frustum.nearest_point_of(pixel) + d * frustum.camera_pixels);
      by_pixel.entries(0)[ray * frustum.depths + d] = {
          point, static_cast<int32_t>(coo.row(ray / pixels, point))};
    }
    if (groups.lane() == 0) by_pixel.ends(0)[ray] = (pixel + 1) * frustum.depths;
  });
}

}  // namespace

void plan_on_cuda(const Plan& plan, const Context& context) {
  const FrustumCoo coo{plan.coords, plan.grid, plan.frustum};
  from_coo_on_cuda(plan.by_cell, coo, context);
  const LaneGroups groups(4);  // so that a group reads and writes whole 32-byte sectors
  launch(context, write_rays, groups.tasks(plan.by_pixel.batches() * plan.by_pixel.rows()), coo,
         plan.by_pixel, Divisor(plan.by_pixel.rows()), groups);
}

void compress_on_cuda(const Coo& coo, const Csr& csr, const Context& context) {
  from_coo_on_cuda(csr, GivenCoo{coo}, context);
}

}  // namespace voxops::ops::pooling::lift_splat
