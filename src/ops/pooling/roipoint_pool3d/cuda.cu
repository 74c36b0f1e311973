// A block finds a box's points; then the whole device writes the rows.
#include "ops/pooling/roipoint_pool3d/kernels.h"

#include "cuda/copy.h"
#include "geometry/bvh/cuda_first_hits.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::ops::pooling::roipoint_pool3d {
namespace {

using namespace geometry::bvh;
using namespace primitives::segment_reduce;

struct Pooling {
  ConstTable points;
  ConstTable features;
  ConstTable boxes;
  void* pooled;
  int64_t* counts;
  int64_t* indices;
  int64_t slots;

  constexpr int64_t box_count() const { return boxes.batches() * boxes.rows(); }
};

// A group writes a slot's row, and its index if that is a repeat.
template <class T, class Offset>
__global__ void write_rows(const __grid_constant__ Pooling p, LaneGroups groups) {
  const int64_t columns = 3 + p.features.columns();
  const auto slots = static_cast<Offset>(p.slots);
  groups.for_each(p.box_count() * p.slots, [&](int64_t row) {
    const Offset box = static_cast<Offset>(row) / slots, slot = static_cast<Offset>(row) % slots;
    const auto count = static_cast<Offset>(p.counts[box]);
    const int64_t point = count == 0 ? -1 : p.indices[box * slots + slot % count];
    if (slot >= count && groups.lane() == 0) p.indices[row] = point;

    const Offset batch = box / static_cast<Offset>(p.boxes.rows());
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
  const LaneGroups groups(3 + p.features.columns());
  const int64_t rows = p.box_count() * p.slots;
  launch(context, fits_32_bits(rows) ? write_rows<T, int32_t> : write_rows<T, int64_t>,
         groups.tasks(rows), p, groups);
}

}  // namespace

void pool_on_cuda(const ConstView& points, const ConstView& features, const ConstView& boxes,
                  BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                  const Context& context) {
  const Pooling p{{points, 2},
                  {features, 2},
                  {boxes, 2},
                  pooled.data,
                  static_cast<int64_t*>(counts.data),
                  static_cast<int64_t*>(indices.data),
                  indices.shape[2]};
  find_first_hits_on_cuda<Box>({Clouds(points), Clouds(boxes), p.counts, p.indices, p.slots},
                               origin, context);
  with_float_type(features.dtype, [&]<class T>(T) { write_rows_as<T>(p, context); });
}

void gradient_on_cuda(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                      const std::optional<View>& grad_points,
                      const std::optional<View>& grad_features, const Context& context) {
  const SegmentByIndex point_of{ConstTable(indices, 1).as_one_column(),
                                indices.shape[1] * indices.shape[2], points};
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
