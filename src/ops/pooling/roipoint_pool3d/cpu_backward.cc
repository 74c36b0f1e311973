// The backward pass: a segment sum of the slots' gradients, in which each point is a segment.
#include "cpu/dense_rows.h"
#include "cpu/table_io.h"
#include "ops/pooling/roipoint_pool3d/kernels.h"
#include "primitives/segment_reduce/cpu.h"

namespace voxops::ops::pooling::roipoint_pool3d {

using namespace cpu;
using namespace primitives::segment_reduce;

void gradient_on_cpu(const ConstView& grad_pooled, const ConstView& indices, int64_t points,
                     const std::optional<View>& grad_points,
                     const std::optional<View>& grad_features, const Context& context) {
  const ConstTable slots(indices);

  const auto find_points = [&](int64_t batch, Range rows, int64_t* to) {
    read_indices(slots, batch, rows, to);
  };

  const int64_t columns = grad_features ? grad_pooled.shape[3] : 3;
  const CpuSegmentReduce sums({slots.batches(), slots.rows(), points, columns}, find_points,
                              context);
  const auto sum_into = [&](const std::optional<View>& grad, Range part) {
    if (!grad) return;
    sums.sum(DenseRows(ConstTable(slice(grad_pooled, 3, part), 3), context), Table(*grad, 2));
  };
  sum_into(grad_points, {0, 3});
  sum_into(grad_features, {3, columns});
}

}  // namespace voxops::ops::pooling::roipoint_pool3d
