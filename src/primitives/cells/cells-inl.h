// The cells of many points at once.
#if defined(VOXOPS_CELLS_CELLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_CELLS_CELLS_INL_H
#undef VOXOPS_CELLS_CELLS_INL_H
#else
#define VOXOPS_CELLS_CELLS_INL_H
#endif

#include <cstdint>

#include "cpu/simd-inl.h"
#include "primitives/cells/cell.h"
#include "tensor/table.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::cells::HWY_NAMESPACE {

using namespace cells;
using namespace cpu::HWY_NAMESPACE;

// With kTriples the strides are constants, so the compiler vectorises the loop.
template <class Index, bool kTriples, class Cell>
void find_cells_as(ConstMatrix coords, int64_t count, const VoxelGrid grid,
                   Cell* __restrict cells) {
  if (kTriples) coords = {coords.data, coords.dtype, 3, 1};
  const auto* xyz = static_cast<const Index*>(coords.data);
  for (int64_t i = 0; i < count; ++i) {
    const Index* x = xyz + i * coords.row_stride;
    cells[i] = cell_of(grid, x[0], x[coords.column_stride], x[2 * coords.column_stride]);
  }
}

template <class Cell>
void find_cells(const ConstTable& coords, const VoxelGrid& grid, int64_t batch, Range points,
                Cell* cells) {
  const auto find = with_index_type(coords.dtype(), [&]<class Index>(Index) {
    return coords.is_interleaved() ? find_cells_as<Index, true, Cell>
                                   : find_cells_as<Index, false, Cell>;
  });
  coords.for_each_run(batch, points, [&](ConstMatrix from, Range run) {
    find(from, run.size(), grid, cells + (run.begin - points.begin));
  });
}

}  // namespace voxops::primitives::cells::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
