#include "ops/pooling/voxel_pool/kernels.h"

#include <algorithm>
#include <array>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/stream.h"
#include "cpu/team.h"
#include "primitives/segment_reduce/cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/voxel_pool/cpu.cc"
#include <hwy/foreach_target.h>

#include "primitives/cells/cells-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::voxel_pool::HWY_NAMESPACE {
namespace {

using namespace primitives::cells::HWY_NAMESPACE;
using namespace primitives::segment_reduce;

void pool(const ConstTable& coords, const ConstTable& features, const VoxelGrid& grid,
          const Table& output, const Context& context) {
  const CpuSegmentReduce sums(
      {output.batches(), coords.rows(), output.rows(), output.columns()},
      [&](int64_t batch, Range points, int64_t* cells) {
        find_cells(coords, grid, batch, points, cells);
      },
      context);
  sums.sum(DenseRows(features, context), output);
}

template <class T>
void copy_cells(const DenseRows& grads, int64_t batch, std::span<const int64_t> cells, T* to) {
  const T* from = grads.first<T>(batch);
  const int64_t stride = grads.stride();
  const int64_t columns = grads.columns();
  if (columns == 1) {
    for (const int64_t cell : cells) *to++ = cell == kNoSegment ? T{} : from[cell * stride];
    return;
  }
  for (auto cell = cells.begin(); cell != cells.end();) {
    const auto kept = std::find_if(cell, cells.end(), [](int64_t c) { return c != kNoSegment; });
    if (kept != cell) to = std::fill_n(to, (kept - cell) * columns, T{});
    for (cell = kept; cell != cells.end() && *cell != kNoSegment; ++cell, to += columns) {
      copy_row(from + *cell * stride, columns, to);
    }
  }
}

void gradient(const ConstTable& grad_output, const ConstTable& coords, const VoxelGrid& grid,
              const Table& grad_features, const Context& context) {
  constexpr int64_t kChunk = 256;
  const DenseRows grads(grad_output, context);
  const int64_t row_bytes = grads.columns() * size_of(grads.dtype());
  const Pieces chunks{coords.rows(), std::clamp<int64_t>(kStageBytes / row_bytes, 1, kChunk)};
  const Team team(context, coords.elements() + grad_features.elements());
  const bool streamed = worth_streaming_in_order(grad_features.data(), grad_features.bytes());
  const Scratch<std::byte> stage(context, streamed ? team.size() : 0, chunks.step * row_bytes);
  team.for_each(coords.batches() * chunks.count(), [&](int64_t task, int thread) {
    const int64_t batch = task / chunks.count();
    const Range points = chunks[task % chunks.count()];
    std::array<int64_t, kChunk> cells;
    find_cells(coords, grid, batch, points, cells.data());
    void* to = grad_features.at(batch, points.begin).data;
    with_float_type(grads.dtype(), [&]<class T>(T) {
      copy_cells(grads, batch, std::span(cells).first(points.size()),
                 static_cast<Raw<T>*>(streamed ? stage.row(thread) : to));
    });
    if (streamed) stream_bytes(stage.row(thread), points.size() * row_bytes, to);
  });
}

}  // namespace
}  // namespace voxops::ops::pooling::voxel_pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::pooling::voxel_pool {

void pool_on_cpu(const ConstTable& coords, const ConstTable& features, const VoxelGrid& grid,
                 const Table& output, const Context& context) {
  VOXOPS_DISPATCH(pool)(coords, features, grid, output, context);
}

void gradient_on_cpu(const ConstTable& grad_output, const ConstTable& coords, const VoxelGrid& grid,
                     const Table& grad_features, const Context& context) {
  VOXOPS_DISPATCH(gradient)(grad_output, coords, grid, grad_features, context);
}

}  // namespace voxops::ops::pooling::voxel_pool
#endif
