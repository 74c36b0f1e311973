// A block finds a box's points; then the whole device writes the rows.
#include "roipoint_pool3d/cuda.h"

#include <array>

#include "geometry/inside-inl.h"
#include "runtime/cuda/copy.h"
#include "runtime/cuda/row_sums.h"

namespace voxops::cuda {
namespace {

struct Pooling {
  ConstTable points;
  ConstTable features;
  ConstTable boxes;
  BoxOrigin origin;
  void* pooled;
  int64_t* counts;
  int64_t* indices;
  int64_t slots;

  constexpr int64_t box_count() const { return boxes.batches() * boxes.rows(); }
};

// Between two barriers a thread tests this many points, so that their loads overlap.
constexpr int kPointsPerThread = 8;

template <class R>
__device__ Box<R> read_box(const Pooling& p, int64_t number) {
  const Row row(p.boxes, number / p.boxes.rows(), number % p.boxes.rows());
  std::array<R, 7> box;
  for (int field = 0; field < 7; ++field) box[field] = row.template read<R>(field);
  return {box, p.origin};
}

// Bit i of the result's ballot k says whether point `first + k * kWarp + i` is inside.
template <class P>
__device__ std::array<unsigned, kPointsPerThread> test_points(const Pooling& p, int64_t batch,
                                                              int64_t first,
                                                              const Box<Real<P>>& box) {
  const ConstTable& points = p.points;
  const P* cloud = static_cast<const P*>(points.data()) + batch * points.batch_stride();
  std::array<std::array<Real<P>, 3>, kPointsPerThread> xyz;
  const int64_t own = first + thread_in_block() % kWarp;
  for (int64_t k = 0; k < kPointsPerThread; ++k) {
    const P* point = cloud + hn::Min(own + k * kWarp, points.rows() - 1) * points.row_stride();
    for (int axis = 0; axis < 3; ++axis) xyz[k][axis] = widen(point[axis * points.column_stride()]);
  }
  std::array<unsigned, kPointsPerThread> ballots;
  for (int64_t k = 0; k < kPointsPerThread; ++k) {
    const bool hit = inside(hn::ScalableTag<Real<P>>(), box, xyz[k][0], xyz[k][1], xyz[k][2]);
    ballots[k] = __ballot_sync(kWholeWarp, hit && own + k * kWarp < points.rows());
  }
  return ballots;
}

// Writes a warp's hits, in order, from `slot` on.
__device__ void list_hits(const std::array<unsigned, kPointsPerThread>& ballots, int64_t first,
                          int64_t slot, int64_t slots, int64_t* hits) {
  const int lane = thread_in_block() % kWarp;
  for (int64_t k = 0; k < kPointsPerThread; ++k) {
    const int64_t own = slot + __popc(ballots[k] & ((1U << lane) - 1));
    if ((ballots[k] >> lane & 1) != 0 && own < slots) hits[own] = first + k * kWarp + lane;
    slot += __popc(ballots[k]);
  }
}

// Fills `counts`, and the first that many of each box's `indices`.
template <class P>
__global__ void find_points(const __grid_constant__ Pooling p) {
  constexpr int kWarps = kBlock / kWarp;
  constexpr int64_t kPerWarp = int64_t{kWarp} * kPointsPerThread;
  __shared__ std::array<int, kWarps> found_by;
  const int warp = thread_in_block() / kWarp, lane = thread_in_block() % kWarp;

  for_each_task(p.box_count(), [&](int64_t number) {
    const auto box = read_box<Real<P>>(p, number);
    int64_t* hits = p.indices + number * p.slots;
    int64_t count = 0;
    for (int64_t start = 0; start < p.points.rows() && count < p.slots;
         start += kWarps * kPerWarp) {
      const int64_t first = start + warp * kPerWarp;
      const auto ballots = test_points<P>(p, number / p.boxes.rows(), first, box);
      int found = 0;
      for (const unsigned ballot : ballots) found += __popc(ballot);
      if (lane == 0) found_by[warp] = found;
      __syncthreads();

      int64_t slot = 0;
      for (int other = 0; other < kWarps; ++other) {
        if (other == warp) slot = count;
        count += found_by[other];
      }
      list_hits(ballots, first, slot, p.slots, hits);
      __syncthreads();
    }
    if (thread_in_block() == 0) p.counts[number] = hn::Min(count, p.slots);
  });
}

// A group writes a slot's row, and its index if that is a repeat.
template <class T, class Offset>
__global__ void write_rows(const __grid_constant__ Pooling p, Groups groups) {
  const int64_t columns = 3 + p.features.columns();
  const auto slots = static_cast<Offset>(p.slots);
  groups.for_each(p.box_count() * p.slots, [&](int64_t row) {
    const Offset number = static_cast<Offset>(row) / slots, slot = static_cast<Offset>(row) % slots;
    const auto count = static_cast<Offset>(p.counts[number]);
    const int64_t point = count == 0 ? -1 : p.indices[number * slots + slot % count];
    if (slot >= count && groups.lane() == 0) p.indices[row] = point;

    const Offset batch = number / static_cast<Offset>(p.boxes.rows());
    const Row xyz(p.points, batch, point), features(p.features, batch, point);
    T* to = static_cast<T*>(p.pooled) + row * columns;
    for (int64_t c = groups.lane(); c < columns; c += groups.lanes()) {
      if (point >= 0 && c >= 3) {
        to[c] = *features.template at<T>(c - 3);
      } else {
        to[c] = narrow<T>(point < 0 ? 0 : xyz.template read<Real<T>>(c));
      }
    }
  });
}

template <class T>
void write_rows_as(const Pooling& p, const Context& context) {
  const Groups groups(3 + p.features.columns());
  const int64_t rows = p.box_count() * p.slots;
  launch(context, fits_32_bits(rows) ? write_rows<T, int32_t> : write_rows<T, int64_t>,
         groups.tasks(rows), p, groups);
}

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void roipoint::pool_on_cuda(const ConstView& points, const ConstView& features,
                            const ConstView& boxes, BoxOrigin origin, const View& pooled,
                            const View& counts, const View& indices, const Context& context) {
  const cuda::Pooling p{{points, 2},
                        {features, 2},
                        {boxes, 2},
                        origin,
                        pooled.data,
                        static_cast<int64_t*>(counts.data),
                        static_cast<int64_t*>(indices.data),
                        indices.shape[2]};
  with_float_type(points.dtype, [&]<class P>(P) {
    cuda::launch(context, cuda::find_points<P>, p.box_count(), p);
  });
  with_float_type(features.dtype, [&]<class T>(T) { cuda::write_rows_as<T>(p, context); });
}

void roipoint::gradient_on_cuda(const ConstView& grad_pooled, const ConstView& indices,
                                int64_t points, const std::optional<View>& grad_points,
                                const std::optional<View>& grad_features, const Context& context) {
  const cuda::CellByIndex cell_of{ConstTable(indices, 1).as_one_column(),
                                  indices.shape[1] * indices.shape[2], points};
  const cuda::RowSums sums(cell_of.indices.rows(), indices.shape[0] * points, cell_of, context);
  const auto sum_into = [&](const std::optional<View>& grad, Range part) {
    if (!grad) return;
    const ConstView rows = slice(grad_pooled, 3, part);
    cuda::fill_zeros({*grad, 2}, context);
    sums.add({ConstTable(rows, 3).as_one_batch(), cuda::is_packed(rows, 3)},
             Table(*grad, 2).as_one_batch());
  };
  sum_into(grad_points, {0, 3});
  sum_into(grad_features, {3, grad_pooled.shape[3]});
}

}  // namespace voxops
