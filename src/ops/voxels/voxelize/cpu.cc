// Threads find each point's cell. One sequential pass then gives the cells their voxel ids, through
// a table of every cell if that is small, and otherwise a hash table.
#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/divisor.h"
#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/voxels/voxelize/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/voxels/voxelize/cpu.cc"
#include <hwy/foreach_target.h>

#include "ops/voxels/voxelize/assign-inl.h"
#include "ops/voxels/voxelize/voxel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE {
namespace {

constexpr int64_t kChunk = 512;

// A table of every cell then takes at most 16 bytes a point.
constexpr int64_t kDenseCellsPerPoint = 4;

using Voxels = std::array<std::array<int32_t, kChunk>, 3>;

template <class R>
void find_voxels(const Gridding& gridding, Range rows, Voxels& voxels) {
  using D = hn::ScalableTag<R>;
  const D d;
  std::array<std::array<R, kChunk>, 3> xyz;
  read_tile(gridding.points, 0, rows, {0, 3}, {&xyz, kDType<R>, 1, kChunk});
  for (auto& values : xyz) std::fill(values.begin() + rows.size(), values.end(), 0);
  for (int64_t i = 0; i < rows.size(); i += kLanes<D>) {
    const auto voxel =
        voxel_of<R>(d, gridding,
                    {hn::LoadU(d, &xyz[0][i]), hn::LoadU(d, &xyz[1][i]), hn::LoadU(d, &xyz[2][i])});
    for (int axis = 0; axis < 3; ++axis) hn::StoreU(voxel[axis], Int32s<D>(), &voxels[axis][i]);
  }
}

// Calls `visit(point, x, y, z)`, on any thread.
template <class Visit>
void for_each_voxel(const Gridding& gridding, const Context& context, const Visit& visit) {
  const Pieces chunks{gridding.points.rows(), kChunk};
  Team(context, 6 * chunks.total).for_each(chunks.count(), [&](int64_t chunk, int /*thread*/) {
    const Range rows = chunks[chunk];
    Voxels voxels;
    with_real_type(gridding.points.dtype(),
                   [&]<class R>(R) { find_voxels<R>(gridding, rows, voxels); });
    const Visit own = visit;  // so that what it holds stays in registers
    for (int64_t i = 0; i < rows.size(); ++i) {
      own(rows.begin + i, voxels[0][i], voxels[1][i], voxels[2][i]);
    }
  });
}

void write_coords(const Gridding& gridding, int64_t* coords, const Context& context) {
  for_each_voxel(gridding, context, [coords](int64_t point, int64_t x, int64_t y, int64_t z) {
    std::ranges::copy(std::array{x, y, z}, coords + 3 * point);
  });
}

void assign(const Gridding& gridding, const Assignment& assignment, const Context& context) {
  for_each_voxel(
      gridding, context,
      [gridding, cells = assignment.slots](int64_t point, int64_t x, int64_t y, int64_t z) {
        cells[point] = gridding.cell_at(x, y, z);
      });
  const int64_t points = gridding.points.rows();
  const Limits limits{std::min({points, assignment.max_voxels, gridding.cells()}),
                      std::min(points, assignment.max_points)};
  const bool narrow = std::in_range<int32_t>(std::max(gridding.cells(), limits.highest_tally()));
  auto* assign_as = assign_slots<HashedTallies<int64_t>>;
  if (narrow) {
    assign_as = gridding.cells() <= kDenseCellsPerPoint * points
                    ? assign_slots<DenseTallies>
                    : assign_slots<HashedTallies<int32_t>>;
  }
  *assignment.total = assign_as(assignment, points, gridding.cells(), limits, context);

  const Divisor width(gridding.counts[0]), height(gridding.counts[1]);
  Team(context, 8 * *assignment.total)
      .for_each(*assignment.total, [=, coords = assignment.coords](int64_t voxel, int /*thread*/) {
        const int64_t cell = coords[3 * voxel], row = cell / width;
        std::ranges::copy(std::array{cell % width, row % height, row / height}, coords + 3 * voxel);
      });
}

template <class T>
void fill_as(const ConstTable& points, const ConstTable& slots, const Table& to,
             const Context& context) {
  const DenseRows rows(points, context);
  const Pieces chunks{points.rows(), kChunk};
  Team(context, 2 * points.elements()).for_each(chunks.count(), [&](int64_t chunk, int /*thread*/) {
    const Range own = chunks[chunk];
    std::array<int64_t, kChunk> buffer;
    const std::span slot = indices_as_int64(slots, 0, own, buffer.data());
    // Compacted without a branch, so that the copies' cache misses overlap.
    std::array<int64_t, kChunk> kept;
    int64_t count = 0;
    for (int64_t i = 0; i < own.size(); ++i) {
      kept[count] = i;
      count += static_cast<uint64_t>(slot[i]) < static_cast<uint64_t>(to.rows()) ? 1 : 0;
    }
    const int64_t columns = to.columns(), stride = rows.stride();
    const T* from = rows.first<T>(0) + own.begin * stride;
    auto* voxels = static_cast<T*>(to.data());
    for (const int64_t i : std::span(kept).first(count)) prefetch(voxels + slot[i] * columns);
    for (const int64_t i : std::span(kept).first(count)) {
      copy_row(from + i * stride, columns, voxels + slot[i] * columns);
    }
  });
}

void fill(const ConstTable& points, const ConstTable& slots, const Table& rows,
          const Context& context) {
  fill_zeros(rows, context);
  with_float_type(points.dtype(),
                  [&]<class T>(T) { fill_as<Raw<T>>(points, slots, rows, context); });
}

}  // namespace
}  // namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::voxels::voxelize {

void coords_on_cpu(const Gridding& gridding, int64_t* coords, const Context& context) {
  VOXOPS_DISPATCH(write_coords)(gridding, coords, context);
}

void assign_on_cpu(const Gridding& gridding, const Assignment& assignment, const Context& context) {
  VOXOPS_DISPATCH(assign)(gridding, assignment, context);
}

void fill_on_cpu(const ConstTable& points, const ConstTable& slots, const Table& rows,
                 const Context& context) {
  VOXOPS_DISPATCH(fill)(points, slots, rows, context);
}

}  // namespace voxops::ops::voxels::voxelize
#endif
