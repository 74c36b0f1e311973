// A stable sort by cell groups the points. A second sort, of the groups by their first points,
// gives the voxels their ids.
#include "cuda/copy.h"
#include "cuda/elements.h"
#include "ops/voxels/voxelize/kernels.h"
#include "ops/voxels/voxelize/voxel-inl.h"
#include "primitives/sort/cuda.h"

namespace voxops::ops::voxels::voxelize {
namespace {

using namespace HWY_NAMESPACE;
using namespace primitives::sort;

template <class R>
__device__ std::array<int32_t, 3> voxel_as(const Gridding& gridding, int64_t point) {
  return voxel_of<R>(hn::ScalableTag<R>(), gridding,
                     Row(gridding.points, 0, point).template read_first<R, 3>());
}

__device__ std::array<int32_t, 3> voxel_of_point(const Gridding& gridding, int64_t point) {
  return gridding.points.dtype() == DType::kFloat64 ? voxel_as<double>(gridding, point)
                                                    : voxel_as<float>(gridding, point);
}

__device__ void write_voxel_of(const Gridding& gridding, int64_t point, int64_t* to) {
  const auto voxel = voxel_of_point(gridding, point);
  for (int axis = 0; axis < 3; ++axis) to[axis] = voxel[axis];
}

__global__ void write_coords(const __grid_constant__ Gridding gridding, int64_t* coords) {
  for_each_item(gridding.points.rows(),
                [&](int64_t point) { write_voxel_of(gridding, point, coords + 3 * point); });
}

struct CellOfPoint {
  Gridding gridding;

  __device__ int64_t operator()(int64_t point) const {
    const auto voxel = voxel_of_point(gridding, point);
    return gridding.cell_at(voxel[0], voxel[1], voxel[2]);
  }
};

template <class Key>
struct FirstPointOfRun {
  SortedPairs<Key> points;

  __device__ int64_t operator()(int64_t position) const {
    return points.starts_run(position) ? static_cast<int64_t>(points.items[position]) : -1;
  }
};

__global__ void clear_slots(Assignment assignment, int64_t points) {
  for_each_item(points, [&](int64_t point) { assignment.slots[point] = -1; });
}

// A thread takes a voxel.
template <class Key, class RunKey>
__global__ void write_voxels(const __grid_constant__ Gridding gridding, Assignment assignment,
                             SortedPairs<Key> points, SortedPairs<RunKey> runs) {
  const auto is_kept = [&](int64_t voxel) {
    return voxel < assignment.max_voxels && runs.starts_run(voxel);
  };
  for_each_item(hn::Min(runs.count, assignment.max_voxels), [&](int64_t voxel) {
    if (!is_kept(voxel)) return;
    if (!is_kept(voxel + 1)) *assignment.total = voxel + 1;
    const auto first = static_cast<int64_t>(runs.items[voxel]);
    const int64_t count = hn::Min(points.end_of_run(first) - first, assignment.max_points);
    assignment.counts[voxel] = count;
    write_voxel_of(gridding, static_cast<int64_t>(points.items[first]),
                   assignment.coords + 3 * voxel);
    for (int64_t i = 0; i < count; ++i) {
      assignment.slots[points.items[first + i]] = voxel * assignment.max_points + i;
    }
  });
}

template <class Key>
void assign_ids(const Gridding& gridding, const Assignment& assignment,
                const SortedPairs<Key>& points, const Context& context) {
  SortByKey(points.count, points.count, FirstPointOfRun<Key>{points}, context)
      .visit([&]<class RunKey>(const SortedPairs<RunKey>& runs) {
        launch(context, write_voxels<Key, RunKey>,
               blocks_for(std::min(runs.count, assignment.max_voxels)), gridding, assignment,
               points, runs);
      });
}

template <class T>
__global__ void copy_points(const __grid_constant__ ConstTable points,
                            const __grid_constant__ ConstTable slots, int64_t rows,
                            LaneGroups groups, T* voxels) {
  groups.for_each(points.rows(), [&](int64_t point) {
    const int64_t slot = Row(slots, 0, point).read_index(0);
    if (slot < 0 || slot >= rows) return;
    const Row from(points, 0, point);
#pragma unroll 1  // counting the turns would take a division
    for (int64_t c = groups.lane(); c < points.columns(); c += groups.lanes()) {
      voxels[slot * points.columns() + c] = *from.template at<T>(c);
    }
  });
}

}  // namespace

void coords_on_cuda(const Gridding& gridding, int64_t* coords, const Context& context) {
  launch(context, write_coords, blocks_for(gridding.points.rows()), gridding, coords);
}

void assign_on_cuda(const Gridding& gridding, const Assignment& assignment,
                    const Context& context) {
  const int64_t count = gridding.points.rows();
  clear_bytes(context, assignment.total, sizeof(int64_t));
  launch(context, clear_slots, blocks_for(count), assignment, count);
  SortByKey(count, gridding.cells(), CellOfPoint{gridding}, context).visit([&](const auto& points) {
    assign_ids(gridding, assignment, points, context);
  });
}

void fill_on_cuda(const ConstTable& points, const ConstTable& slots, const Table& rows,
                  const Context& context) {
  fill_zeros(rows, context);
  const LaneGroups groups(points.columns());
  with_float_type(points.dtype(), [&]<class T>(T) {
    launch(context, copy_points<Raw<T>>, groups.tasks(points.rows()), points, slots, rows.rows(),
           groups, static_cast<Raw<T>*>(rows.data()));
  });
}

}  // namespace voxops::ops::voxels::voxelize
