// The backward pass: atomic adds, or repeatably a segment sum in which each voxel is a segment.
#include "cuda/copy.h"
#include "ops/pooling/adaptive_max_pool3d/kernels.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::ops::pooling::adaptive_max_pool3d {
namespace {

using namespace cuda;
using namespace primitives::segment_reduce;

// Atomics on a half type would round at every step, so those add in float32, beside the result.
// Only the voxels that were a maximum are ever touched there.
enum class Step : uint8_t { kClear, kAdd, kRound };

struct Scatter {
  SegmentByIndex voxel_of;
  ConstTable grads;
  Table sums;
  Table result;
};

template <class R, Step kStep>
__global__ void visit_maxima(const __grid_constant__ Scatter job) {
  for_each_item(job.grads.rows(), [&](int64_t output) {
    const int64_t voxel = job.voxel_of(output);
    if (voxel < 0) return;
    R* sum = Row(job.sums, 0, voxel).template at<R>(0);
    if constexpr (kStep == Step::kClear) {
      store_relaxed(sum, R{0});
    } else if constexpr (kStep == Step::kAdd) {
      atomicAdd(sum, Row(job.grads, 0, output).template read<R>(0));
    } else {
      const Row to(job.result, 0, voxel);
      job.result.dtype() == DType::kFloat16
          ? store_relaxed(to.template at<Float16>(0), narrow<Float16>(*sum))
          : store_relaxed(to.template at<BFloat16>(0), narrow<BFloat16>(*sum));
    }
  });
}

void add_gradients(const ConstTable& grad_output, const ConstTable& indices,
                   const Table& grad_input, const Context& context) {
  fill_zeros(grad_input, context);
  const SegmentByIndex voxel_of{indices.as_one_column(), Divisor(indices.rows()),
                                grad_input.rows()};
  const ConstTable grads = grad_output.as_one_column();
  const Table result = grad_input.as_one_column();
  if (context.deterministic) {
    return CudaSegmentReduce(grads.rows(), result.rows(), voxel_of, context).add({grads}, result);
  }

  const int64_t tasks = blocks_for(grads.rows());
  if (!is_half(result.dtype())) {
    return with_real_type(result.dtype(), [&]<class R>(R) {
      launch(context, visit_maxima<R, Step::kAdd>, tasks, Scatter{voxel_of, grads, result, result});
    });
  }
  const Scratch<float> sums(context, result.rows());
  const Scatter job{voxel_of, grads, unbatched(View(sums.data(), DType::kFloat32, {result.rows()})),
                    result};
  launch(context, visit_maxima<float, Step::kClear>, tasks, job);
  launch(context, visit_maxima<float, Step::kAdd>, tasks, job);
  launch(context, visit_maxima<float, Step::kRound>, tasks, job);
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
