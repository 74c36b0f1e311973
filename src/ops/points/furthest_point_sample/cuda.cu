// One block of the largest size takes a cloud. Each thread keeps the distances of its own points.
#include <array>
#include <cmath>

#include "cuda/launch.h"
#include "geometry/cuda_points.h"
#include "geometry/distance-inl.h"
#include "ops/points/furthest_point_sample/kernels.h"

namespace voxops::ops::points::furthest_point_sample {
namespace {

using namespace geometry::HWY_NAMESPACE;

// Each metric says which rows may be taken, and how far the points of the cloud that starts at row
// `first` are from a sample.

template <class R>
struct InSpace {
  const PackedPoint<R>* points;

  __device__ bool is_candidate(int64_t row) const {
    const auto xyz = position_of<R>(points[row]);
    return std::isfinite(xyz[0]) && std::isfinite(xyz[1]) && std::isfinite(xyz[2]);
  }
  __device__ auto from(const Sampling& /*job*/, int64_t first, int64_t sample) const {
    const PackedPoint<R>* cloud = points + first;
    return [cloud, xyz = position_of<R>(cloud[sample])](int64_t point) {
      return squared_distance(hn::ScalableTag<R>(), xyz, position_of<R>(cloud[point]));
    };
  }
};

template <class R>
struct InMatrix {
  __device__ bool is_candidate(int64_t /*row*/) const { return true; }
  __device__ auto from(const Sampling& job, int64_t first, int64_t sample) const {
    return [row = Row(job.source.table(), 0, first + sample)](int64_t point) {
      return row.template read<R>(point);
    };
  }
};

template <class R>
__device__ Candidate<R> best_in_warp(Candidate<R> best) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    const Candidate<R> other{__shfl_xor_sync(kWholeWarp, best.distance, distance),
                             __shfl_xor_sync(kWholeWarp, best.id, distance)};
    if (other.beats(best)) best = other;
  }
  return best;
}

// Double-buffered by step, so that one barrier per step is enough.
template <class R>
__device__ Candidate<R> best_in_block(Candidate<R> best, int64_t step) {
  constexpr int kWarps = kWidestBlock / kWarp;
  __shared__ std::array<std::array<R, kWarps>, 2> distances;
  __shared__ std::array<std::array<int32_t, kWarps>, 2> ids;
  const int lane = thread_in_block() % kWarp, warp = thread_in_block() / kWarp;
  best = best_in_warp(best);
  if (lane == 0) {
    distances[step % 2][warp] = best.distance;
    ids[step % 2][warp] = best.id;
  }
  __syncthreads();
  return best_in_warp<R>({distances[step % 2][lane % kWarps], ids[step % 2][lane % kWarps]});
}

template <class R, class Metric>
__global__ void __launch_bounds__(kWidestBlock)
    take_furthest(const __grid_constant__ Sampling job, Metric metric, R* all_nearest) {
  constexpr R kExcluded = Candidate<R>::kExcluded;
  for_each_task(job.source.count(), [&](int64_t cloud) {
    const int64_t first = job.source.rows(cloud).begin;
    // In 32 bits, as a block this wide has few registers.
    const auto points = static_cast<uint32_t>(job.source.rows(cloud).size());
    const auto first_index = static_cast<int32_t>(job.source.first_index(cloud));
    R* nearest = all_nearest + first;
    for (uint32_t i = thread_in_block(); i < points; i += kWidestBlock) {
      nearest[i] = metric.is_candidate(first + i) ? -kExcluded : kExcluded;
    }
    for (int64_t step = 0, sample = 0; step < job.count; ++step) {
      if (thread_in_block() == 0) job.samples[cloud * job.count + step] = first_index + sample;
      if (points == 0) continue;
      const auto distance_to = metric.from(job, first, sample);
      Candidate<R> best;
      for (uint32_t i = thread_in_block(); i < points; i += kWidestBlock) {
        const R distance = hn::Min(nearest[i], distance_to(i));
        nearest[i] = distance;
        if (distance > best.distance) best = {distance, static_cast<int32_t>(i)};
      }
      sample = best_in_block(best, step).id;
    }
    __syncthreads();
  });
}

template <class R, class Metric>
void sample_by(const Metric& metric, const Sampling& job, const Context& context) {
  const Scratch<R> nearest(context, job.source.total());
  launch<kWidestBlock>(context, take_furthest<R, Metric>, job.source.count(), job, metric,
                       nearest.data());
}

}  // namespace

void sample_on_cuda(const Sampling& job, const Context& context) {
  with_real_type(job.source.table().dtype(), [&]<class R>(R) {
    const auto points = pack_points<R>(job.source.table(), context);
    sample_by<R>(InSpace<R>{points.data()}, job, context);
  });
}

void sample_matrix_on_cuda(const Sampling& job, const Context& context) {
  with_real_type(job.source.table().dtype(),
                 [&]<class R>(R) { sample_by<R>(InMatrix<R>{}, job, context); });
}

}  // namespace voxops::ops::points::furthest_point_sample
