// The backward pass: a segment sum of one column, in which each voxel is a segment.
#include "base/check.h"
#include "cuda/copy.h"
#include "ops/pooling/adaptive_max_pool3d/kernels.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::ops::pooling::adaptive_max_pool3d {
namespace {

using namespace cuda;
using namespace primitives::segment_reduce;

template <class R>
__global__ void add_atomically(const __grid_constant__ SegmentByIndex voxel_of,
                               const __grid_constant__ ConstTable grads,
                               const __grid_constant__ Table sums) {
  for_each_item(grads.rows(), [&](int64_t output) {
    const int64_t voxel = voxel_of(output);
    if (voxel >= 0) {
      atomicAdd(Row(sums, 0, voxel).template at<R>(0), *Row(grads, 0, output).template at<R>(0));
    }
  });
}

void add_gradients(const ConstTable& grad_output, const ConstTable& indices,
                   const Table& grad_input, const Context& context) {
  fill_zeros(grad_input, context);
  const SegmentByIndex voxel_of{indices.as_one_column(), indices.rows(), grad_input.rows()};
  const ConstTable grads = grad_output.as_one_column();
  const Table sums = grad_input.as_one_column();
  // Atomics on a half type would round at every step.
  if (context.deterministic || is_half(sums.dtype())) {
    return CudaSegmentReduce(grads.rows(), sums.rows(), voxel_of, context).add({grads}, sums);
  }

  with_real_type(sums.dtype(), [&]<class R>(R) {
    launch(context, add_atomically<R>, blocks_for(grads.rows()), voxel_of, grads, sums);
  });
}

}  // namespace

void gradient_on_cuda(const ConstView& grad_output, const ConstView& indices,
                      const View& grad_input, const Context& context) {
  const bool aliased = may_overlap(grad_input, grad_output) || may_overlap(grad_input, indices);
  const Scratch<std::byte> copy(context, aliased ? Table(grad_input, 1).bytes() : 0);
  const View sums = aliased ? View(copy.data(), grad_input.dtype, grad_input.shape) : grad_input;
  add_gradients({grad_output, 1}, {indices, 1}, {sums, 1}, context);
  if (aliased) copy_table({sums, 1}, {grad_input, 1}, context);
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d
