// One block of the largest size takes a cloud, and thread t owns points t, t + 1,024 and so on. It
// holds the first few in registers, the next in shared memory, and any others in global memory.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/scratch.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "geometry/distance-inl.h"
#include "ops/points/furthest_point_sample/kernels.h"

namespace voxops::ops::points::furthest_point_sample {
namespace {

using namespace geometry::HWY_NAMESPACE;

constexpr unsigned kThreads = kWidestBlock;
constexpr unsigned kNoId = ~0U;

// A metric says what is kept of a point beside its distance from the `nearest` sample, and how far
// the points are from a new one. A thread has 64 registers, and measures `kAtOnce` points together.

template <class R>
struct InSpace {
  static constexpr int kInRegisters = 32 / sizeof(R);
  static constexpr int kAtOnce = 8 / sizeof(R);

  struct alignas(4 * sizeof(R)) Point {
    R nearest;
    std::array<R, 3> xyz;
  };

  static __device__ Point read(const ConstTable& source, int64_t row) {
    const auto xyz = Row(source, 0, row).template read_first<R, 3>();
    const bool finite = std::isfinite(xyz[0]) && std::isfinite(xyz[1]) && std::isfinite(xyz[2]);
    return {finite ? -Candidate<R>::kExcluded : Candidate<R>::kExcluded, xyz};
  }
  static __device__ auto from(const ConstTable& /*source*/, int64_t /*row*/, const Point& sample) {
    return [xyz = sample.xyz](const Point& point, unsigned /*id*/) {
      return squared_distance(hn::ScalableTag<R>(), xyz, point.xyz);
    };
  }
};

template <class T>
struct InMatrix {
  using R = Real<T>;
  static constexpr int kInRegisters = 64 / sizeof(R);
  static constexpr int kAtOnce = 4;

  struct Point {
    R nearest;
  };

  static __device__ Point read(const ConstTable& /*source*/, int64_t /*row*/) {
    return {-Candidate<R>::kExcluded};
  }
  static __device__ auto from(const ConstTable& source, int64_t row, const Point& /*sample*/) {
    return [&source, first = Row(source, 0, row).template at<T>(0)](const Point&, unsigned id) {
      const auto last = static_cast<unsigned>(source.columns() - 1);
      return widen(first[hn::Min(id, last) * source.column_stride()]);
    };
  }
};

// The id of the furthest of the warp's points, and the lowest of those that tie.
template <class R>
__device__ unsigned furthest_in_warp(R distance, unsigned id) {
  constexpr int kBits = 8 * sizeof(R);
  constexpr Bits<R> kSign = Bits<R>{1} << (kBits - 1);
  const auto bits = std::bit_cast<Bits<R>>(distance + 0);  // -0 becomes 0
  const Bits<R> key = bits < kSign ? bits | kSign : ~bits;
  bool leads = true;
  for (int shift = kBits - 32; shift >= 0; shift -= 32) {
    const auto word = static_cast<unsigned>(key >> shift);
    leads = max_in_warp(leads ? word : 0) == word && leads;
  }
  return ~max_in_warp(leads ? ~id : 0);
}

// One thread's points. They lie in rows of kThreads, and the last row is padded.
template <class Metric>
class OwnPoints {
 public:
  using Point = Metric::Point;
  using R = decltype(Point::nearest);
  static constexpr unsigned kInRegisters = Metric::kInRegisters * kThreads;
  static constexpr unsigned kTogether = Metric::kAtOnce * kThreads;

  // `global` has room for the whole cloud, though only the overflow goes there. Shared memory has
  // room for `in_shared` points, which is a multiple of kTogether.
  __device__ OwnPoints(const ConstTable& source, Range rows, Point* global, unsigned in_shared)
      : global_(global),
        size_(static_cast<unsigned>(rows.size())),
        on_chip_(
            hn::Min(kInRegisters + in_shared, (size_ + kTogether - 1) / kTogether * kTogether)) {
    Point padding{};
    padding.nearest = Candidate<R>::kExcluded;
#pragma unroll 1
    for (unsigned id = threadIdx.x; id < hn::Max(size_, on_chip_); id += kThreads) {
      const Point point = id < size_ ? Metric::read(source, rows.begin + id) : padding;
      if (id >= on_chip_) {
        global_[id] = point;
      } else if (id >= kInRegisters) {
        shared(id) = point;
      }
#pragma unroll
      for (unsigned i = 0; i < Metric::kInRegisters; ++i) {
        const Point held = registers_[i];
        registers_[i] = id / kThreads == i ? point : held;
      }
    }
  }

  // Brings each point as near as `distance_to(point, id)` says, unless that is NaN. Returns the
  // furthest.
  template <class DistanceTo>
  __device__ Candidate<R> approach(const DistanceTo& distance_to) {
    Candidate<R> best;
    const auto consider = [&](R nearest, unsigned row_start) {
      if (nearest > best.distance) best = {nearest, static_cast<int32_t>(row_start)};
    };
#pragma unroll
    for (int i = 0; i < Metric::kInRegisters; ++i) {
      if (i % Metric::kAtOnce == 0 && i * kThreads >= on_chip_) break;
      Point& point = registers_[i];
      point.nearest = std::fmin(point.nearest, distance_to(point, i * kThreads + threadIdx.x));
      consider(point.nearest, i * kThreads);
    }
    const auto update = [&](Point& stored, unsigned row_start) {
      const Point point = stored;
      const R distance = distance_to(point, row_start + threadIdx.x);
      if (distance < point.nearest) stored.nearest = distance;
      consider(std::fmin(point.nearest, distance), row_start);
    };
#pragma unroll 1
    for (unsigned start = kInRegisters; start < on_chip_; start += kTogether) {
#pragma unroll
      for (unsigned i = 0; i < kTogether; i += kThreads) {
        update(shared(start + i + threadIdx.x), start + i);
      }
    }
#pragma unroll 1
    for (unsigned start = on_chip_; start + threadIdx.x < size_; start += kThreads) {
      update(global_[start + threadIdx.x], start);
    }
    best.id += thread_in_block();
    return best;
  }

  __device__ Point operator[](unsigned id) const {
    if (id >= kInRegisters) return id < on_chip_ ? shared(id) : global_[id];
    Point found = registers_[0];
#pragma unroll
    for (int i = 1; i < Metric::kInRegisters; ++i) {
      const Point point = registers_[i];  // copied first, as a choice of address would spill them
      if (id >= i * kThreads) found = point;
    }
    return found;
  }

 private:
  static __device__ Point& shared(unsigned id) {
    return dynamic_shared<Point>()[id - kInRegisters];
  }

  std::array<Point, Metric::kInRegisters> registers_{};
  Point* global_;
  unsigned size_;
  unsigned on_chip_;
};

template <class Metric>
__global__ void __launch_bounds__(kThreads)
    take_furthest(const __grid_constant__ Sampling job, typename Metric::Point* global,
                  unsigned in_shared) {
  using Point = Metric::Point;
  // Each warp's furthest point. Steps take the two in turn, so that one barrier is enough.
  struct Finalists {
    std::array<Point, kThreads / kWarp> points;
    std::array<unsigned, kThreads / kWarp> ids;
  };
  __shared__ std::array<Finalists, 2> buffers;

  for_each_task(job.source.count(), [&](int64_t cloud) {
    const ConstTable& source = job.source.table();
    const Range rows = job.source.rows(cloud);
    const auto first_index = static_cast<unsigned>(job.source.first_index(cloud));
    const int warp = warp_in_block(), lane = lane_in_warp();
    if (lane < 2) buffers[lane].ids[warp] = kNoId;
    __syncwarp();
    OwnPoints<Metric> own(source, rows, global + rows.begin, in_shared);
    Point sample = rows.size() > 0 ? Metric::read(source, rows.begin) : Point{};
    unsigned id = 0;
    for (int64_t step = 0; step < job.count; ++step) {
      if (threadIdx.x == 0) job.samples[cloud * job.count + step] = first_index + id;
      const auto best = own.approach(Metric::from(source, rows.begin + id, sample));
      auto& [points, ids] = buffers[step & 1];
      const auto best_id = static_cast<unsigned>(best.id);
      if (furthest_in_warp(best.distance, best_id) == best_id) {
        if (ids[warp] != best_id) points[warp] = own[best_id];  // few change in a step
        ids[warp] = best_id;
        points[warp].nearest = best.distance;
      }
      __syncthreads();
      id = furthest_in_warp(points[lane].nearest, ids[lane]);
      sample = points[id % kThreads / kWarp];
    }
    __syncthreads();
  });
}

template <class Metric>
void sample_by(const Sampling& job, const Context& context) {
  using Point = Metric::Point;
  using Own = OwnPoints<Metric>;
  const int64_t total = job.source.total();  // no cloud is larger
  const int64_t room = allow_all_shared(take_furthest<Metric>) / sizeof(Point);
  const int64_t in_shared = std::clamp<int64_t>(round_up(total, Own::kTogether) - Own::kInRegisters,
                                                0, room - room % Own::kTogether);
  const Scratch<Point> global(context, total);
  launch_with_shared<kThreads>(context, take_furthest<Metric>, job.source.count(),
                               static_cast<int>(in_shared * sizeof(Point)), job, global.data(),
                               static_cast<unsigned>(in_shared));
}

}  // namespace

void sample_on_cuda(const Sampling& job, const Context& context) {
  with_real_type(job.source.table().dtype(),
                 [&]<class R>(R) { sample_by<InSpace<R>>(job, context); });
}

void sample_matrix_on_cuda(const Sampling& job, const Context& context) {
  with_float_type(job.source.table().dtype(),
                  [&]<class T>(T) { sample_by<InMatrix<T>>(job, context); });
}

}  // namespace voxops::ops::points::furthest_point_sample
