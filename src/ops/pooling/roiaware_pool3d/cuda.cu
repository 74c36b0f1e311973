// A block takes a box, and meets its points in order, so nothing is sorted and there are no
// atomics. The backward pass fills the cells again, and each point then collects from the boxes
// that hold it.
#include "ops/pooling/roiaware_pool3d/kernels.h"

#include <array>

#include "cuda/copy.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "ops/pooling/roiaware_pool3d/gridded_box-inl.h"
#include "primitives/segment_reduce/extremum-inl.h"

namespace voxops::ops::pooling::roiaware_pool3d {
namespace {

using namespace HWY_NAMESPACE;
using namespace primitives::segment_reduce;
using namespace primitives::segment_reduce::HWY_NAMESPACE;

struct Tally {
  int32_t count;
  int32_t last;  // the last point that the cell uses
};

// What the cells of all boxes hold. Tallies start as zeros, and the rest as anything.
template <class R>
struct Cells {
  const GriddedBox<R>* boxes;
  Tally* tallies;
  R* values;         // sums or maxima, by cell and channel; null if they are not wanted
  int32_t* winners;  // likewise
};

template <class R>
__global__ void prepare_boxes(const __grid_constant__ Scene scene, GriddedBox<R>* boxes) {
  for_each_item(scene.boxes.rows(), [&](int64_t box) {
    const Row fields(scene.boxes, 0, box);
    boxes[box] = {{fields.template read_first<R, Box<R>::kFields>(), scene.pooling.origin},
                  scene.grid};
  });
}

// Among the cells of all boxes, or -1.
template <class R>
__device__ int64_t locate(const Scene& scene, const GriddedBox<R>& box, int64_t index,
                          int64_t point) {
  const auto xyz = Row(scene.points, 0, point).template read_first<R, 3>();
  if (!inside(hn::ScalableTag<R>(), box.box, xyz)) return -1;
  return index * scene.cells() + box.cell_of(hn::ScalableTag<R>(), xyz);
}

// A warp calls this, a channel to a lane.
template <class R>
__device__ void add_point(const Scene& scene, const Cells<R>& cells, int64_t cell, int32_t point) {
  const int32_t count = cells.tallies[cell].count;
  __syncwarp();
  if (count == scene.pooling.max_points) return;
  if (lane_in_warp() == 0) cells.tallies[cell] = {count + 1, point};
  const Row features(scene.features, 0, point);
  const int64_t channels = cells.values == nullptr ? 0 : scene.features.columns();
  for (int64_t c = lane_in_warp(); c < channels; c += kWarp) {
    const R value = features.template read<R>(c);
    R& held = cells.values[cell * channels + c];
    if (!scene.is_max()) {
      held = (count == 0 ? 0 : held) + value;
    } else if (count == 0 || replaces(hn::ScalableTag<R>(), Extremum::kMax, value, held)) {
      held = value;
      if (cells.winners != nullptr) cells.winners[cell * channels + c] = point;
    }
  }
  __syncwarp();
}

inline constexpr int kTile = 8 * kBlock;

// The block locates a tile of points. Each warp then takes those whose cell is its own.
template <class R>
__global__ void fill_cells(const __grid_constant__ Scene scene, Cells<R> cells) {
  __shared__ std::array<int64_t, kTile> located;
  const int64_t points = scene.points.rows();
  for_each_task(scene.boxes.rows(), [&](int64_t index) {
    const GriddedBox<R> box = cells.boxes[index];
    for (int64_t first = 0; first < points; first += kTile) {
      for (int i = thread_in_block(); i < kTile; i += kBlock) {
        located[i] = first + i < points ? locate(scene, box, index, first + i) : -1;
      }
      __syncthreads();
      for (int word = 0; word < kTile && first + word < points; word += kWarp) {
        const int64_t cell = located[word + lane_in_warp()];
        const bool is_own = cell >= 0 && cell % kWarpsPerBlock == warp_in_block();
        for (unsigned left = __ballot_sync(kWholeWarp, is_own); left != 0; left &= left - 1) {
          const int i = word + __ffs(static_cast<int>(left)) - 1;
          add_point(scene, cells, located[i], static_cast<int32_t>(first + i));
        }
      }
      __syncthreads();
    }
  });
}

template <class R>
class FilledCells {
 public:
  FilledCells(const Scene& scene, bool with_values, bool with_winners, const Context& context)
      : count_(scene.boxes.rows() * scene.cells()),
        boxes_(context, scene.boxes.rows() * int64_t{sizeof(GriddedBox<R>)}),
        tallies_(context, count_),
        values_(context, with_values ? count_ * scene.features.columns() : 0),
        winners_(context, with_winners ? count_ * scene.features.columns() : 0) {
    launch(context, prepare_boxes<R>, blocks_for(scene.boxes.rows()), scene, boxes());
    clear_bytes(context, tallies_.data(), count_ * int64_t{sizeof(Tally)});
    launch(context, fill_cells<R>, scene.boxes.rows(), scene, on_device());
  }

  Cells<R> on_device() const { return {boxes(), tallies_.data(), values_.data(), winners_.data()}; }

 private:
  GriddedBox<R>* boxes() const { return reinterpret_cast<GriddedBox<R>*>(boxes_.data()); }

  int64_t count_;
  Scratch<std::byte> boxes_;
  Scratch<Tally> tallies_;
  Scratch<R> values_;
  Scratch<int32_t> winners_;
};

// A group takes a cell.
template <class R>
__global__ void write_cells(const __grid_constant__ Table output, Cells<R> cells, bool is_max,
                            LaneGroups groups) {
  groups.for_each(output.rows(), [&](int64_t cell) {
    const int32_t count = cells.tallies[cell].count;
    const Row to(output, 0, cell);
#pragma unroll 1  // counting the turns would take a division
    for (int64_t c = groups.lane(); c < output.columns(); c += groups.lanes()) {
      const R value = count == 0 ? 0 : cells.values[cell * output.columns() + c];
      to.write(c, is_max || count == 0 ? value : value / static_cast<R>(count));
    }
  });
}

// Zero if the cell did not use the point.
template <class R>
__device__ R part_of(const Cells<R>& cells, const ConstTable& grads, int64_t cell, int64_t point,
                     int64_t channel) {
  const Tally tally = cells.tallies[cell];
  if (tally.count == 0 || point > tally.last) return 0;
  const R grad = Row(grads, 0, cell).template read<R>(channel);
  if (cells.winners == nullptr) return grad / static_cast<R>(tally.count);
  return cells.winners[cell * grads.columns() + channel] == point ? grad : 0;
}

// A warp takes a point. It tests a box to a lane, and then sums a channel to a lane.
template <class R>
__global__ void collect_gradients(const __grid_constant__ Scene scene, Cells<R> cells,
                                  const __grid_constant__ ConstTable grads,
                                  const __grid_constant__ Table to, LaneGroups warps) {
  const int64_t boxes = scene.boxes.rows();
  warps.for_each_in_step(to.rows(), [&](int64_t point, bool is_own) {
    for (int64_t c = lane_in_warp(); c - lane_in_warp() < to.columns(); c += kWarp) {
      R sum = 0;
      for (int64_t box = lane_in_warp(); box - lane_in_warp() < boxes; box += kWarp) {
        const int64_t found = box < boxes ? locate(scene, cells.boxes[box], box, point) : -1;
        for (unsigned left = __ballot_sync(kWholeWarp, found >= 0); left != 0; left &= left - 1) {
          const int64_t cell = __shfl_sync(kWholeWarp, found, __ffs(static_cast<int>(left)) - 1);
          if (c < to.columns()) sum += part_of(cells, grads, cell, point, c);
        }
      }
      if (is_own && c < to.columns()) Row(to, 0, point).write(c, sum);
    }
  });
}

}  // namespace

void pool_on_cuda(const Scene& scene, const Table& output, const Context& context) {
  with_real_type(output.dtype(), [&]<class R>(R) {
    const FilledCells<R> cells(scene, true, false, context);
    const Table rows = output.as_one_batch();
    const LaneGroups groups(rows.columns());
    launch(context, write_cells<R>, groups.tasks(rows.rows()), rows, cells.on_device(),
           scene.is_max(), groups);
  });
}

void gradient_on_cuda(const Scene& scene, const ConstTable& grad_output, const Table& grad_features,
                      const Context& context) {
  with_real_type(grad_output.dtype(), [&]<class R>(R) {
    const FilledCells<R> cells(scene, scene.is_max(), scene.is_max(), context);
    const LaneGroups warps(kWarp);
    launch(context, collect_gradients<R>, warps.tasks(grad_features.rows()), scene,
           cells.on_device(), grad_output.as_one_batch(), grad_features, warps);
  });
}

}  // namespace voxops::ops::pooling::roiaware_pool3d
