// A thread takes an output and a few channels, so that a warp's writes coalesce.
#include <array>
#include <cmath>

#include "base/divisor.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "ops/points/group_points/kernels.h"

namespace voxops::ops::points::group_points {
namespace {

using namespace cuda;

constexpr int kChannels = 8;

// Of `width` channels, from `channels` on.
template <class T, bool kWeighted>
__device__ auto sum_terms(const Gather& job, int64_t batch, Range terms, const T* channels,
                          int width) {
  std::array<Real<T>, kChannels> sums{};
  for (int64_t term = terms.begin; term < terms.end; ++term) {
    const int64_t index = Row(job.terms.indices, batch, term).read_index(0);
    if (index < 0 || index >= job.features.rows()) continue;
    const T* point = channels + index * job.features.row_stride();
    const Real<T> weight =
        kWeighted && job.weights ? widen(*Row(*job.weights, batch, term).template at<T>(0)) : 1;
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      const Real<T> value = c < width ? widen(point[c * job.features.column_stride()]) : 0;
      sums[c] = kWeighted ? std::fma(weight, value, sums[c]) : value;
    }
  }
  return sums;
}

template <class T, bool kWeighted>
__global__ void gather_channels(const __grid_constant__ Gather job, Divisor outputs,
                                Divisor chunks) {
  for_each_item(job.output.batches() * chunks.value() * outputs.value(), [&](int64_t item) {
    const int64_t output = item % outputs, batch = item / outputs / chunks;
    const int64_t first = item / outputs % chunks * kChannels, left = job.output.columns() - first;
    const auto width = static_cast<int>(left < kChannels ? left : kChannels);
    const Range own{output, output + 1};
    const auto sums =
        sum_terms<T, kWeighted>(job, batch, kWeighted ? job.terms.of(own) : own,
                                Row(job.features, batch, 0).template at<T>(first), width);
    T* to = Row(job.output, batch, output).template at<T>(first);
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      if (c < width) to[c * job.output.column_stride()] = narrow<T>(sums[c]);
    }
  });
}

}  // namespace

void gather_on_cuda(const Gather& job, const Context& context) {
  const int64_t outputs = job.output.rows(), chunks = ceil_div(job.output.columns(), kChannels);
  with_float_type(job.features.dtype(), [&]<class T>(T) {
    launch(context, job.weights ? gather_channels<T, true> : gather_channels<T, false>,
           blocks_for(job.output.batches() * chunks * outputs), job, Divisor(outputs),
           Divisor(chunks));
  });
}

}  // namespace voxops::ops::points::group_points
