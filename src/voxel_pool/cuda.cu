#include "voxel_pool/kernels.h"

#include "runtime/cuda/copy.h"
#include "runtime/cuda/row_sums.h"
#include "voxel_pool/cell.h"

namespace voxops::cuda {
namespace {

// Points and cells both count through the whole batch.
struct CellOfPoint {
  ConstTable coords;
  VoxelGrid grid;
  int64_t points;  // of one batch element, as are the cells
  int64_t cells;

  __device__ int64_t operator()(int64_t point) const {
    const Row xyz(coords, 0, point);
    const int64_t cell =
        voxels::cell_of(grid, xyz.read_index(0), xyz.read_index(1), xyz.read_index(2));
    return cell < 0 ? cell : point / points * cells + cell;
  }
};

// A group copies a point's row, kWidth channels to a lane.
template <class T, int kWidth>
__global__ void copy_cells(const __grid_constant__ CellOfPoint cell_of,
                           const __grid_constant__ ConstTable grads, Groups groups, T* to) {
  using Words = Pack<T, kWidth>;
  groups.for_each(cell_of.coords.rows(), [&](int64_t point) {
    const int64_t cell = cell_of(point);
    const Row from(grads, 0, cell < 0 ? 0 : cell);
    for (int64_t c = int64_t{groups.lane()} * kWidth; c < grads.columns();
         c += int64_t{groups.lanes()} * kWidth) {
      *reinterpret_cast<Words*>(to + point * grads.columns() + c) =
          cell < 0 ? Words{} : load_pack<kWidth>(from.template at<T>(c));
    }
  });
}

template <class T>
void copy_cells_as(const CellOfPoint& cell_of, const Rows& grads, const View& to,
                   const Context& context) {
  const bool packed = is_packed(grads.table()) && is_packed({to, to.shape.rank() - 1});
  const Groups groups(grads.table().columns() / (packed ? kPacked<T> : 1));
  launch(context, packed ? copy_cells<T, kPacked<T>> : copy_cells<T, 1>,
         groups.tasks(cell_of.coords.rows()), cell_of, grads.table().as_one_batch(), groups,
         static_cast<T*>(to.data));
}

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void voxels::pool_on_cuda(const ConstTable& coords, const ConstView& features,
                          const VoxelGrid& grid, const Table& output, const Context& context) {
  cuda::fill_zeros(output, context);
  if (output.elements() == 0) return;
  const int last = features.shape.rank() - 1;
  const cuda::CellOfPoint cell_of{coords.as_one_batch(), grid, coords.rows(), output.rows()};
  const Table sums = output.as_one_batch();
  cuda::RowSums(cell_of.coords.rows(), sums.rows(), cell_of, context)
      .add({ConstTable(features, last).as_one_batch()}, sums);
}

void voxels::gradient_on_cuda(const ConstView& grad_output, const ConstTable& coords,
                              const VoxelGrid& grid, const View& grad_features,
                              const Context& context) {
  if (grad_features.empty()) return;
  if (grad_output.empty()) {
    return cuda::fill_zeros({grad_features, grad_features.shape.rank() - 1}, context);
  }
  const cuda::Rows grads({grad_output, 1}, context);
  const cuda::CellOfPoint cell_of{coords.as_one_batch(), grid, coords.rows(), grads.table().rows()};
  with_float_type(grad_output.dtype, [&]<class T>(T) {
    cuda::copy_cells_as<Raw<T>>(cell_of, grads, grad_features, context);
  });
}

}  // namespace voxops
