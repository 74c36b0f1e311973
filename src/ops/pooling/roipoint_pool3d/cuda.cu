// A block finds a box's points; then the whole device writes the rows.
#include "ops/pooling/roipoint_pool3d/kernels.h"

#include <array>
#include <limits>

#include "cuda/copy.h"
#include "cuda/write_rows.h"
#include "geometry/bvh/cuda_first_hits.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::ops::pooling::roipoint_pool3d {
namespace {

using namespace geometry::bvh;
using namespace primitives::segment_reduce;

struct Pooling {
  ConstTable points;
  ConstTable features;
  const int64_t* counts;
  int64_t* indices;
  int64_t rows;  // one for each slot of each box
  Divisor slots;
  Divisor boxes;  // of a batch element
  Divisor columns;

  // The slot of the hit that `slot` repeats.
  static __device__ int64_t wrap(int64_t slot, int64_t count) {
    constexpr int64_t kLargest = std::numeric_limits<uint32_t>::max();
    while (slot > kLargest && slot >= count) slot -= count;
    return slot < count ? slot : static_cast<uint32_t>(slot) % static_cast<uint32_t>(count);
  }
};

// A thread finds one slot's point, and the block then copies the rows of all of them.
template <class T>
__global__ void copy_points(const __grid_constant__ Pooling p, T* pooled) {
  __shared__ std::array<std::array<T, 3>, kBlock> positions;
  __shared__ std::array<const T*, kBlock> features;  // null in an empty box
  const int own = thread_in_block();
  for_each_tile(p.rows, [&](int64_t first, int rows) {
    if (own < rows) {
      const int64_t row = first + own, box = row / p.slots, slot = row % p.slots;
      const int64_t count = p.counts[box], batch = box / p.boxes;
      const int64_t point = count == 0 ? -1 : p.indices[row - slot + Pooling::wrap(slot, count)];
      if (slot >= count) p.indices[row] = point;
      positions[own] = {};
      features[own] = nullptr;
      if (point >= 0) {
        const auto xyz = Row(p.points, batch, point).template read_first<Real<T>, 3>();
        positions[own] = {narrow<T>(xyz[0]), narrow<T>(xyz[1]), narrow<T>(xyz[2])};
        features[own] = Row(p.features, batch, point).template at<T>(0);
      }
    }
    __syncthreads();
    write_rows(pooled + first * p.columns.value(), rows, p.columns, [&](int row, int64_t column) {
      const T* from = column < 3 ? &positions[row][column] : features[row];
      return from == nullptr ? T{}
                             : from[column < 3 ? 0 : (column - 3) * p.features.column_stride()];
    });
    __syncthreads();
  });
}

}  // namespace

void pool_on_cuda(const ConstView& points, const ConstView& features, const ConstView& boxes,
                  BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                  const Context& context) {
  const HitSearch search{Clouds(points), Clouds(boxes), static_cast<int64_t*>(counts.data),
                         static_cast<int64_t*>(indices.data), indices.shape[2]};
  find_first_hits_on_cuda<Box>(search, origin, context);
  const Pooling p{.points = {points, 2},
                  .features = {features, 2},
                  .counts = search.counts,
                  .indices = search.indices,
                  .rows = search.regions.total() * search.slots,
                  .slots = Divisor(search.slots),
                  .boxes = Divisor(boxes.shape[1]),
                  .columns = Divisor(pooled.shape[3])};
  with_float_type(features.dtype, [&]<class T>(T) {
    launch(context, copy_points<T>, blocks_for(p.rows), p, static_cast<T*>(pooled.data));
  });
}

void gradient_on_cuda(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                      const std::optional<View>& grad_points,
                      const std::optional<View>& grad_features, const Context& context) {
  const SegmentByIndex point_of{ConstTable(indices, 1).as_one_column(),
                                Divisor(indices.shape[1] * indices.shape[2]), points};
  const CudaSegmentReduce sums(point_of.indices.rows(), indices.shape[0] * points, point_of,
                               context);
  const auto sum_into = [&](const std::optional<View>& grad, Range part) {
    if (!grad) return;
    const ConstView rows = slice(grad_pooled, 3, part);
    fill_zeros({*grad, 2}, context);
    sums.add({ConstTable(rows, 3).as_one_batch()}, Table(*grad, 2).as_one_batch());
  };
  sum_into(grad_points, {0, 3});
  sum_into(grad_features, {3, grad_pooled.shape[3]});
}

}  // namespace voxops::ops::pooling::roipoint_pool3d
