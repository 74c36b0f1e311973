#include "ops/pooling/voxel_pool/kernels.h"

#include "cuda/copy.h"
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
  int64_t points;  // of one batch element, as are the cells
  int64_t cells;

  __device__ int64_t operator()(int64_t point) const {
    const Row xyz(coords, 0, point);
    const int64_t cell = cell_of(grid, xyz.read_index(0), xyz.read_index(1), xyz.read_index(2));
    return cell < 0 ? cell : point / points * cells + cell;
  }
};

// A group copies a point's row, kWidth channels to a lane.
template <class T, int kWidth>
__global__ void copy_cells(const __grid_constant__ CellOfPoint cell_of_point,
                           const __grid_constant__ ConstTable grads, LaneGroups groups, T* to) {
  using Words = Pack<T, kWidth>;
  groups.for_each(cell_of_point.coords.rows(), [&](int64_t point) {
    const int64_t cell = cell_of_point(point);
    const Row from(grads, 0, cell < 0 ? 0 : cell);
    for (int64_t c = int64_t{groups.lane()} * kWidth; c < grads.columns();
         c += int64_t{groups.lanes()} * kWidth) {
      *reinterpret_cast<Words*>(to + point * grads.columns() + c) =
          cell < 0 ? Words{} : load_pack<kWidth>(from.template at<T>(c));
    }
  });
}

template <class T>
void copy_cells_as(const CellOfPoint& cell_of_point, const DenseRows& grads, const View& to,
                   const Context& context) {
  const bool packed = is_packed(grads.table()) && is_packed({to, to.shape.rank() - 1});
  const LaneGroups groups(grads.table().columns() / (packed ? kPacked<T> : 1));
  launch(context, packed ? copy_cells<T, kPacked<T>> : copy_cells<T, 1>,
         groups.tasks(cell_of_point.coords.rows()), cell_of_point, grads.table().as_one_batch(),
         groups, static_cast<T*>(to.data));
}

}  // namespace

void pool_on_cuda(const ConstTable& coords, const ConstView& features, const VoxelGrid& grid,
                  const Table& output, const Context& context) {
  fill_zeros(output, context);

  const int last = features.shape.rank() - 1;
  const CellOfPoint cell_of_point{coords.as_one_batch(), grid, coords.rows(), output.rows()};
  const Table sums = output.as_one_batch();
  CudaSegmentReduce(cell_of_point.coords.rows(), sums.rows(), cell_of_point, context)
      .add({ConstTable(features, last).as_one_batch()}, sums);
}

void gradient_on_cuda(const ConstView& grad_output, const ConstTable& coords, const VoxelGrid& grid,
                      const View& grad_features, const Context& context) {
  const DenseRows grads({grad_output, 1}, context);
  const CellOfPoint cell_of_point{coords.as_one_batch(), grid, coords.rows(), grads.table().rows()};
  with_float_type(grad_output.dtype, [&]<class T>(T) {
    copy_cells_as<Raw<T>>(cell_of_point, grads, grad_features, context);
  });
}

}  // namespace voxops::ops::pooling::voxel_pool
