// A thread takes an output and a few channels, so that a warp's writes coalesce.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/scratch.h"
#include "cuda/copy.h"
#include "ops/points/group_points/kernels.h"
#include "primitives/csr/cuda.h"
#include "primitives/segment_reduce/cuda.h"
#include "primitives/spmm/spmm.h"

namespace voxops::ops::points::group_points {
namespace {

using namespace cuda;
using namespace primitives::csr;
using namespace primitives::segment_reduce;

constexpr int kChannels = 8;

constexpr int64_t items_of(const Table& output) {
  return output.batches() * ceil_div(output.columns(), kChannels) * output.rows();
}

template <class T>
__global__ void gather_channels(const __grid_constant__ Gather job) {
  const Terms& terms = job.terms;
  const int64_t outputs = job.output.rows(), blocks = ceil_div(job.output.columns(), kChannels);
  for_each_item(items_of(job.output), [&](int64_t item) {
    const int64_t output = item % outputs, batch = item / outputs / blocks;
    const int64_t first = item / outputs % blocks * kChannels, width = job.output.columns() - first;
    std::array<Real<T>, kChannels> sums{};
    for (int64_t term = output * terms.per_output; term < (output + 1) * terms.per_output; ++term) {
      const int64_t index = Row(terms.indices, batch, term).read_index(0);
      if (index < 0 || index >= job.features.rows()) continue;
      const Row point(job.features, batch, index);
      const Real<T> weight =
          job.weights ? widen(*Row(*job.weights, batch, term).template at<T>(0)) : 1;
#pragma unroll
      for (int c = 0; c < kChannels; ++c) {
        const Real<T> value = c < width ? widen(*point.template at<T>(first + c)) : 0;
        sums[c] = job.weights ? std::fma(weight, value, sums[c]) : value;
      }
    }
    const Row to(job.output, batch, output);
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      if (c < width) *to.template at<T>(first + c) = narrow<T>(sums[c]);
    }
  });
}

// A row for each point, and a column for each output.
struct TransposedCoo {
  Terms terms;

  __device__ int64_t row(int64_t batch, int32_t term) const {
    return Row(terms.indices, batch, term).read_index(0);
  }
  __device__ int32_t column(int64_t /*batch*/, int32_t term) const {
    return static_cast<int32_t>(term / terms.per_output);
  }
};

}  // namespace

void gather_on_cuda(const Gather& job, const Context& context) {
  with_float_type(job.features.dtype(), [&]<class T>(T) {
    launch(context, gather_channels<T>, blocks_for(items_of(job.output)), job);
  });
}

void scatter_on_cuda(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
                     const Context& context) {
  fill_zeros(sums, context);
  const DenseRows rows(grad_output, context);
  const SegmentByIndex point_of{indices.as_one_batch(), indices.rows(), sums.rows()};
  CudaSegmentReduce(point_of.indices.rows(), sums.batches() * sums.rows(), point_of, context)
      .add({rows.table().as_one_batch()}, sums.as_one_batch());
}

// The forward pass is an SpMM, so this builds its transpose and leaves the rest to that.
void gradients_on_cuda(const Gradients& job, const Context& context) {
  const int64_t batches = job.features.batches(), points = job.features.rows();
  const int64_t terms = job.terms.indices.rows();
  const Scratch<int32_t> ends(context, batches * points);
  const Scratch<Entry> entries(context, batches * terms);
  const Csr by_point(ends.data(), entries.data(), batches, points, terms);
  from_coo_on_cuda(by_point, TransposedCoo{job.terms}, context);
  primitives::spmm::gradients_on_cuda({by_point.as_const(), job.grad_output, job.weights,
                                       job.features, job.grad_weights, job.grad_features},
                                      context);
}

}  // namespace voxops::ops::points::group_points
