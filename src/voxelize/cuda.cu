// A stable sort by cell groups the points, and a second, of the groups by their first points,
// numbers the voxels.
#include "runtime/cuda/copy.h"
#include "runtime/cuda/elements.h"
#include "runtime/cuda/sorted_entries.h"
#include "voxelize/kernels.h"
#include "voxelize/voxel-inl.h"

namespace voxops::cuda {
namespace {

using voxelizing::Lists;
using voxelizing::Scan;

template <class R>
__device__ std::array<int32_t, 3> voxel_as(const Scan& scan, int64_t point) {
  return voxel_of<R>(hn::ScalableTag<R>(), scan,
                     Row(scan.points, 0, point).template read_first<R, 3>());
}

__device__ std::array<int32_t, 3> voxel_of_point(const Scan& scan, int64_t point) {
  return scan.points.dtype() == DType::kFloat64 ? voxel_as<double>(scan, point)
                                                : voxel_as<float>(scan, point);
}

__global__ void write_coords(const __grid_constant__ Scan scan, int64_t* coords) {
  for_each_item(scan.points.rows(), [&](int64_t point) {
    const auto voxel = voxel_of_point(scan, point);
    for (int axis = 0; axis < 3; ++axis) coords[3 * point + axis] = voxel[axis];
  });
}

struct CellOfPoint {
  Scan scan;

  __device__ int64_t operator()(int64_t point) const {
    const auto voxel = voxel_of_point(scan, point);
    return scan.cell_at(voxel[0], voxel[1], voxel[2]);
  }
};

template <class Key>
struct FirstPointOfRun {
  Sorted<Key> points;

  __device__ int64_t operator()(int64_t place) const {
    return points.starts_run(place) ? static_cast<int64_t>(points.entries[place]) : -1;
  }
};

__global__ void clear_slots(Lists lists, int64_t points) {
  for_each_item(points, [&](int64_t point) { lists.slots[point] = -1; });
}

// A thread takes a voxel.
template <class Key, class RunKey>
__global__ void list_voxels(const __grid_constant__ Scan scan, Lists lists, Sorted<Key> points,
                            Sorted<RunKey> runs) {
  const auto is_kept = [&](int64_t voxel) {
    return voxel < lists.max_voxels && runs.starts_run(voxel);
  };
  for_each_item(hn::Min(runs.count, lists.max_voxels), [&](int64_t voxel) {
    if (!is_kept(voxel)) return;
    if (!is_kept(voxel + 1)) *lists.total = voxel + 1;
    const auto first = static_cast<int64_t>(runs.entries[voxel]);
    const int64_t count = hn::Min(points.end_of_run(first) - first, lists.max_points);
    lists.counts[voxel] = count;
    scan.write_coords(static_cast<int64_t>(points.cells[first]), lists.coords + 3 * voxel);
    for (int64_t i = 0; i < count; ++i) {
      lists.slots[points.entries[first + i]] = voxel * lists.max_points + i;
    }
  });
}

template <class Key>
void number_voxels(const Scan& scan, const Lists& lists, const Sorted<Key>& points,
                   const Context& context) {
  SortedEntries(points.count, points.count, FirstPointOfRun<Key>{points}, context)
      .visit([&]<class RunKey>(const Sorted<RunKey>& runs) {
        launch(context, list_voxels<Key, RunKey>,
               blocks_for(std::min(runs.count, lists.max_voxels)), scan, lists, points, runs);
      });
}

template <class T>
__global__ void copy_points(const __grid_constant__ ConstTable points,
                            const __grid_constant__ ConstTable slots, int64_t rows, Groups groups,
                            T* voxels) {
  groups.for_each(points.rows(), [&](int64_t point) {
    const int64_t slot = Row(slots, 0, point).read_index(0);
    for (int64_t c = groups.lane(); c < points.columns() && slot >= 0 && slot < rows;
         c += groups.lanes()) {
      voxels[slot * points.columns() + c] = *Row(points, 0, point).template at<T>(c);
    }
  });
}

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void voxelizing::coords_on_cuda(const Scan& scan, int64_t* coords, const Context& context) {
  cuda::launch(context, cuda::write_coords, cuda::blocks_for(scan.points.rows()), scan, coords);
}

void voxelizing::assign_on_cuda(const Scan& scan, const Lists& lists, const Context& context) {
  const int64_t count = scan.points.rows();
  cuda::clear_bytes(context, lists.total, sizeof(int64_t));
  cuda::launch(context, cuda::clear_slots, cuda::blocks_for(count), lists, count);
  cuda::SortedEntries(count, scan.cells(), cuda::CellOfPoint{scan}, context)
      .visit([&](const auto& points) { cuda::number_voxels(scan, lists, points, context); });
}

void voxelizing::fill_on_cuda(const ConstTable& points, const ConstTable& slots, const Table& rows,
                              const Context& context) {
  cuda::fill_zeros(rows, context);
  const cuda::Groups groups(points.columns());
  with_float_type(points.dtype(), [&]<class T>(T) {
    cuda::launch(context, cuda::copy_points<Raw<T>>, groups.tasks(points.rows()), points, slots,
                 rows.rows(), groups, static_cast<Raw<T>*>(rows.data()));
  });
}

}  // namespace voxops
