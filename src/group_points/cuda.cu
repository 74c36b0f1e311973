// A thread takes an output and a few channels, so that neighbours write side by side.
#include <algorithm>
#include <array>
#include <cmath>

#include "group_points/kernels.h"
#include "lift_splat/kernels.h"
#include "runtime/cuda/copy.h"
#include "runtime/cuda/row_sums.h"
#include "runtime/scratch.h"

namespace voxops::cuda {
namespace {

using grouping::Gather;

constexpr int kChannels = 8;

constexpr int64_t items_of(const Table& output) {
  return output.batches() * ceil_div(output.columns(), kChannels) * output.rows();
}

template <class T>
__global__ void gather_channels(const __grid_constant__ Gather job) {
  const grouping::Terms& terms = job.terms;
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

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void grouping::gather_on_cuda(const Gather& job, const Context& context) {
  with_float_type(job.features.dtype(), [&]<class T>(T) {
    cuda::launch(context, cuda::gather_channels<T>, cuda::blocks_for(cuda::items_of(job.output)),
                 job);
  });
}

void grouping::scatter_on_cuda(const ConstTable& grad_output, const ConstTable& indices,
                               const Table& sums, const Context& context) {
  cuda::fill_zeros(sums, context);
  const cuda::Rows rows(grad_output, context);
  const cuda::CellByIndex cell_of{indices.as_one_batch(), indices.rows(), sums.rows()};
  cuda::RowSums(cell_of.indices.rows(), sums.batches() * sums.rows(), cell_of, context)
      .add({rows.table().as_one_batch()}, sums.as_one_batch());
}

// This is the backward of `lift_splat`, where the points are pixels and the outputs cells.
void grouping::gradients_on_cuda(const Gradients& job, const Context& context) {
  const int64_t batches = job.features.batches(), points = job.features.rows();
  const int64_t terms = job.terms.indices.rows();
  const Scratch<int32_t> ends(context, batches * points), entries(context, 2 * batches * terms);
  const PointLists by_point{{ends.data(), DType::kInt32, {batches, points}},
                            {entries.data(), DType::kInt32, {batches, terms, 2}}};
  splat::list_on_cuda({job.terms.indices, std::nullopt, std::max<int64_t>(job.terms.per_output, 1)},
                      splat::Lists(by_point), context);
  splat::gradients_on_cuda({splat::ConstLists({by_point.ends, by_point.entries}), job.grad_output,
                            job.weights, job.features, job.grad_weights, job.grad_features},
                           context);
}

}  // namespace voxops
