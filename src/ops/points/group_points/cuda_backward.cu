// The features' gradient: by atomics, or repeatably by sorting the terms by point. The weights'
// gradient is a dot product for each term.
#include <array>
#include <cmath>
#include <optional>

#include "base/divisor.h"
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

// A task is a tile of kBlock outputs and kWarp channels.
struct Scatter {
  ConstTable grads;
  Terms terms;
  std::optional<ConstTable> weights;
  int64_t points;
  Divisor along{blocks_for(grads.rows())};
  Divisor across{ceil_div(grads.columns(), kWarp)};
  LaneGroups groups{grads.columns()};

  constexpr int64_t tasks() const { return grads.batches() * across.value() * along.value(); }
};

// One term of each output of a tile.
template <class R>
struct TileTerms {
  std::array<int64_t, kBlock> rows;  // where in the sums, or -1
  std::array<R, kBlock> weights;

  // For one channel. A run of outputs that read one point, as a padded ball's do, takes one atomic.
  __device__ void add(const R* grads, int begin, int end, R* sums) const {
    R sum = 0;
    for (int i = begin; i < end; ++i) {
      if (rows[i] < 0) continue;
      sum = std::fma(weights[i], grads[i], sum);
      if (i + 1 < end && rows[i + 1] == rows[i]) continue;
      atomicAdd(sums + rows[i], sum);
      sum = 0;
    }
  }
};

// The tile is transposed through shared memory, so that a group's atomics go to adjacent channels
// of one point.
template <class T>
__global__ void add_atomically(const __grid_constant__ Scatter job, Real<T>* sums) {
  using R = Real<T>;
  __shared__ std::array<std::array<R, kBlock + 1>, kWarp> tile;
  __shared__ TileTerms<R> terms;
  const int own = thread_in_block(), lane = job.groups.lane();
  const int64_t channels = job.grads.columns();
  for_each_task(job.tasks(), [&](int64_t task) {
    const int64_t output = task % job.along * kBlock + own, batch = task / job.along / job.across;
    const int64_t first = task / job.along % job.across * kWarp;
    const auto width = static_cast<int>(channels - first < kWarp ? channels - first : kWarp);
    const bool exists = output < job.grads.rows();
    if (exists) {
      const T* grads = Row(job.grads, batch, output).template at<T>(first);
#pragma unroll 8
      for (int c = 0; c < width; ++c) tile[c][own] = widen(grads[c * job.grads.column_stride()]);
    }
    for (int64_t k = 0; k < job.terms.per_output; ++k) {
      const int64_t term = output * job.terms.per_output + k;
      const int64_t point = exists ? Row(job.terms.indices, batch, term).read_index(0) : -1;
      terms.rows[own] =
          point >= 0 && point < job.points ? (batch * job.points + point) * channels + first : -1;
      terms.weights[own] =
          exists && job.weights ? widen(*Row(*job.weights, batch, term).template at<T>(0)) : 1;
      __syncthreads();
      if (lane < width) {
        terms.add(tile[lane].data(), own - lane, own - lane + job.groups.lanes(), sums + lane);
      }
      __syncthreads();
    }
  });
}

void scatter_atomically(const Scatter& job, const Table& result, const Context& context) {
  with_float_type(result.dtype(), [&]<class T>(T) {
    const Scratch<Real<T>> storage(context, result.elements());
    const View sums(storage.data(), kDType<Real<T>>,
                    {result.batches(), result.rows(), result.columns()});
    fill_zeros({sums, 2}, context);
    launch(context, add_atomically<T>, job.tasks(), job, storage.data());
    copy_table({sums, 2}, result, context);
  });
}

// A row for each point, and a column for each output.
struct TransposedCoo {
  Terms terms;

  __device__ int64_t row(int64_t batch, int32_t term) const {
    return Row(terms.indices, batch, term).read_index(0);
  }
  __device__ int32_t column(int64_t /*batch*/, int32_t term) const {
    return term / static_cast<int32_t>(terms.per_output);
  }
};

// The forward pass is an SpMM, so this is one by its transpose.
void scatter_in_order(const Gradients& job, const Table& result, const Context& context) {
  const int64_t batches = result.batches(), points = result.rows();
  const int64_t terms = job.terms.indices.rows();
  const Scratch<int32_t> ends(context, batches * points);
  const Scratch<Entry> entries(context, batches * terms);
  const Csr by_point(ends.data(), entries.data(), batches, points, terms);
  from_coo_on_cuda(by_point, TransposedCoo{job.terms}, context);
  primitives::spmm::multiply_on_cuda({by_point.as_const(), job.weights, job.grad_output, result},
                                     context);
}

// A thread takes a term, so that a warp's reads of the output's gradient coalesce.
template <class T>
__global__ void dot_channels(const __grid_constant__ Gradients job, Divisor terms, T* dots) {
  for_each_item(job.features.batches() * terms.value(), [&](int64_t item) {
    const int64_t batch = item / terms, term = item % terms;
    const int64_t point = Row(job.terms.indices, batch, term).read_index(0);
    Real<T> dot = 0;
    if (point >= 0 && point < job.features.rows()) {
      const Row features(job.features, batch, point);
      const Row grads(job.grad_output, batch,
                      static_cast<int32_t>(term) / static_cast<int32_t>(job.terms.per_output));
      for (int64_t c = 0; c < job.features.columns(); ++c) {
        dot = std::fma(widen(*features.template at<T>(c)), widen(*grads.template at<T>(c)), dot);
      }
    }
    dots[item] = narrow<T>(dot);
  });
}

}  // namespace

void scatter_on_cuda(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
                     const Context& context) {
  if (!context.deterministic) {
    return scatter_atomically({grad_output, {indices}, std::nullopt, sums.rows()}, sums, context);
  }
  fill_zeros(sums, context);
  const SegmentByIndex point_of{indices.as_one_batch(), Divisor(indices.rows()), sums.rows()};
  CudaSegmentReduce(point_of.indices.rows(), sums.batches() * sums.rows(), point_of, context)
      .add({grad_output.as_one_batch()}, sums.as_one_batch());
}

void gradients_on_cuda(const Gradients& job, const Context& context) {
  if (job.grad_features && context.deterministic) {
    scatter_in_order(job, *job.grad_features, context);
  } else if (job.grad_features) {
    scatter_atomically({job.grad_output, job.terms, job.weights, job.features.rows()},
                       *job.grad_features, context);
  }
  if (!job.grad_weights) return;
  with_float_type(job.features.dtype(), [&]<class T>(T) {
    launch(context, dot_channels<T>, blocks_for(job.grad_weights->elements()), job,
           Divisor(job.terms.indices.rows()), static_cast<T*>(job.grad_weights->data()));
  });
}

}  // namespace voxops::ops::points::group_points
