#include "ops/pooling/voxel_pool/kernels.h"

#include "cuda/copy.h"
#include "cuda/write_rows.h"
#include "primitives/cells/cell.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::ops::pooling::voxel_pool {
namespace {

using namespace cuda;
using namespace primitives::cells;
using namespace primitives::segment_reduce;

// Points and cells are both indexed across the whole batch.
struct CellOfPoint {
  ConstTable coords;
  VoxelGrid grid;
  Divisor points;  // of one batch element, as are the cells
  int64_t cells;

  __device__ int64_t operator()(int64_t point) const {
    const Row xyz(coords, 0, point);
    const int64_t cell = cell_of(grid, xyz.read_index(0), xyz.read_index(1), xyz.read_index(2));
    return cell < 0 ? cell : point / points * cells + cell;
  }
};

// A thread finds one point's cell, and the block then copies the rows of all of them.
template <class T, int kWidth>
__global__ void copy_cells(const __grid_constant__ CellOfPoint cell_of_point, PitchedRows<T> grads,
                           Divisor packs, Pack<T, kWidth>* to) {
  __shared__ std::array<int64_t, kBlock> cells;
  for_each_tile(cell_of_point.coords.rows(), [&](int64_t first, int points) {
    if (thread_in_block() < points) {
      cells[thread_in_block()] = cell_of_point(first + thread_in_block());
    }
    __syncthreads();
    write_rows(to + first * packs.value(), points, packs, [&](int point, int64_t pack) {
      const int64_t cell = cells[point];
      return cell < 0 ? Pack<T, kWidth>{} : load_pack<kWidth>(grads[cell] + pack * kWidth);
    });
    __syncthreads();
  });
}

template <class T, int kWidth>
void copy_cells_as(const CellOfPoint& cell_of_point, const ConstTable& grads, void* to,
                   const Context& context) {
  launch(context, copy_cells<T, kWidth>, blocks_for(cell_of_point.coords.rows()), cell_of_point,
         PitchedRows<T>(grads), Divisor(grads.columns() / kWidth),
         static_cast<Pack<T, kWidth>*>(to));
}

}  // namespace

void pool_on_cuda(const ConstTable& coords, const ConstView& features, const VoxelGrid& grid,
                  const Table& output, const Context& context) {
  fill_zeros(output, context);

  const int last = features.shape.rank() - 1;
  const CellOfPoint cell_of_point{coords.as_one_batch(), grid, Divisor(coords.rows()),
                                  output.rows()};
  const Table sums = output.as_one_batch();
  CudaSegmentReduce(cell_of_point.coords.rows(), sums.rows(), cell_of_point, context)
      .add({ConstTable(features, last).as_one_batch()}, sums);
}

void gradient_on_cuda(const ConstView& grad_output, const ConstTable& coords, const VoxelGrid& grid,
                      const View& grad_features, const Context& context) {
  const ConstTable cells(grad_output, 1);
  const CellOfPoint cell_of_point{coords.as_one_batch(), grid, Divisor(coords.rows()),
                                  cells.rows()};
  const DenseRows grads(cells.as_one_batch(), context);
  const bool packed =
      is_packed(grads.table()) && is_packed({grad_features, grad_features.shape.rank() - 1});
  with_float_type(grad_output.dtype, [&]<class T>(T) {
    const auto copy = packed ? copy_cells_as<Raw<T>, kPacked<T>> : copy_cells_as<Raw<T>, 1>;
    copy(cell_of_point, grads.table(), grad_features.data, context);
  });
}

}  // namespace voxops::ops::pooling::voxel_pool
