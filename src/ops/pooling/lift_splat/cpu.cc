// The pattern by cell takes a sort. Its transpose is regular, and is written directly.
#include <algorithm>
#include <array>

#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "ops/pooling/lift_splat/kernels.h"
#include "primitives/csr/cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/lift_splat/cpu.cc"
#include <hwy/foreach_target.h>

#include "primitives/cells/cells-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::lift_splat::HWY_NAMESPACE {
namespace {

using namespace primitives::cells::HWY_NAMESPACE;

void find_narrow_cells(const ConstTable& coords, const VoxelGrid& grid, int64_t batch, Range points,
                       int32_t* cells) {
  find_cells(coords, grid, batch, points, cells);
}

}  // namespace
}  // namespace voxops::ops::pooling::lift_splat::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::pooling::lift_splat {
namespace {

using namespace cpu;
using namespace primitives::csr;

void find_pixels(Frustum frustum, Range points, int32_t* pixels) {
  for (int32_t point = points.begin; point < points.end;) {
    const int32_t count = std::min<int32_t>(frustum.camera_pixels - point % frustum.camera_pixels,
                                            points.end - point);
    const int32_t first = frustum.pixel_of(point);
    for (int32_t i = 0; i < count; ++i) *pixels++ = first + i;
    point += count;
  }
}

// A pixel's row is its ray: one entry for each depth.
void write_rays(const Scratch<int32_t>& cells, Frustum frustum, const Csr& by_pixel,
                const Context& context) {
  const Team team(context, 3 * by_pixel.batches() * by_pixel.nonzeros());
  team.for_each(by_pixel.batches() * by_pixel.rows(), [&, frustum](int64_t task, int /*thread*/) {
    const int64_t batch = task / by_pixel.rows();
    const auto pixel = static_cast<int32_t>(task % by_pixel.rows());
    const int32_t* cell = cells.row(batch);
    Entry* ray = by_pixel.entries(batch) + int64_t{pixel} * frustum.depths;
    const int64_t nearest = frustum.nearest_point_of(pixel), step = frustum.camera_pixels;
    for (int64_t d = 0, depths = frustum.depths; d < depths; ++d) {
      ray[d] = {static_cast<int32_t>(nearest + d * step), cell[nearest + d * step]};
    }
    by_pixel.ends(batch)[pixel] = (pixel + 1) * frustum.depths;
  });
}

}  // namespace

void plan_on_cpu(const Plan& plan, const Context& context) {
  const Scratch<int32_t> cells(context, plan.coords.batches(), plan.coords.rows());
  from_coo_on_cpu(
      plan.by_cell, cells,
      [&](int64_t batch, Range points, int32_t* to) {
        VOXOPS_DISPATCH(find_narrow_cells)(plan.coords, plan.grid, batch, points, to);
      },
      [&](int64_t /*batch*/, Range points, int32_t* to) { find_pixels(plan.frustum, points, to); },
      context);
  write_rays(cells, plan.frustum, plan.by_pixel, context);
}

void compress_on_cpu(const Coo& coo, const Csr& csr, const Context& context) {
  const auto reader_of = [](const ConstTable& table) {
    return [&table](int64_t batch, Range ids, int32_t* to) {
      std::array<int64_t, kCooChunk> buffer;
      std::ranges::transform(indices_as_int64(table, batch, ids, buffer.data()), to,
                             saturate_to_int32);
    };
  };
  from_coo_on_cpu(csr, Scratch<int32_t>(context, csr.batches(), csr.nonzeros()),
                  reader_of(coo.rows), reader_of(coo.columns), context);
}

}  // namespace voxops::ops::pooling::lift_splat
#endif
