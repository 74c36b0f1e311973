// Finds the first points, by index, inside each region, by brute force. A block scans the cloud for
// one region until it has enough.
#pragma once

#include <array>

#include "cuda/elements.h"
#include "cuda/launch.h"
#include "geometry/ball-inl.h"
#include "geometry/boxes/inside-inl.h"
#include "geometry/bvh/hit_search.h"

namespace voxops::geometry::bvh {

using namespace boxes::HWY_NAMESPACE;

// Between two barriers a thread tests this many points, so that their loads overlap.
inline constexpr int kPointsPerThread = 8;

// Bit i of the result's ballot k says whether point `first + k * kWarp + i` is inside.
template <class P, class Region>
__device__ std::array<unsigned, kPointsPerThread> test_points(const ConstTable& points, Range rows,
                                                              int64_t first, const Region& region) {
  const P* cloud = static_cast<const P*>(points.data()) + points.offset_of(rows.begin);
  std::array<std::array<Real<P>, 3>, kPointsPerThread> xyz;
  const int64_t own = first + thread_in_block() % kWarp;
  for (int64_t k = 0; k < kPointsPerThread; ++k) {
    const P* point = cloud + hn::Min(own + k * kWarp, rows.size() - 1) * points.row_stride();
    for (int axis = 0; axis < 3; ++axis) xyz[k][axis] = widen(point[axis * points.column_stride()]);
  }
  std::array<unsigned, kPointsPerThread> ballots;
  for (int64_t k = 0; k < kPointsPerThread; ++k) {
    const bool hit = inside(hn::ScalableTag<Real<P>>(), region, xyz[k]);
    ballots[k] = __ballot_sync(kWholeWarp, hit && own + k * kWarp < rows.size());
  }
  return ballots;
}

// Writes a warp's hits, in order, from `slot` on.
__device__ inline void write_hits(const std::array<unsigned, kPointsPerThread>& ballots,
                                  int64_t first, int64_t slot, int64_t slots, int64_t* hits) {
  const int lane = thread_in_block() % kWarp;
  for (int64_t k = 0; k < kPointsPerThread; ++k) {
    const int64_t own = slot + __popc(ballots[k] & ((1U << lane) - 1));
    if ((ballots[k] >> lane & 1) != 0 && own < slots) hits[own] = first + k * kWarp + lane;
    slot += __popc(ballots[k]);
  }
}

template <class P, class Region, class Option>
__global__ void find_points(const __grid_constant__ HitSearch p, Option option) {
  constexpr int kWarps = kBlock / kWarp;
  constexpr int64_t kPerWarp = int64_t{kWarp} * kPointsPerThread;
  __shared__ std::array<int, kWarps> found_by;
  const int warp = thread_in_block() / kWarp, lane = thread_in_block() % kWarp;

  for_each_task(p.regions.total(), [&](int64_t search) {
    const int64_t cloud = p.regions.cloud_of(search), first_index = p.points.first_index(cloud);
    const Range rows = p.points.rows(cloud);
    const Region region(
        Row(p.regions.table(), 0, search).template read_first<Real<P>, Region::kFields>(), option);
    int64_t* hits = p.indices + search * p.slots;
    int64_t count = 0;
    for (int64_t start = 0; start < rows.size() && count < p.slots; start += kWarps * kPerWarp) {
      const int64_t first = start + warp * kPerWarp;
      const auto ballots = test_points<P>(p.points.table(), rows, first, region);
      int found = 0;
      for (const unsigned ballot : ballots) found += __popc(ballot);
      if (lane == 0) found_by[warp] = found;
      __syncthreads();

      int64_t slot = 0;
      for (int other = 0; other < kWarps; ++other) {
        if (other == warp) slot = count;
        count += found_by[other];
      }
      write_hits(ballots, first_index + first, slot, p.slots, hits);
      __syncthreads();
    }
    if (thread_in_block() == 0) p.counts[search] = hn::Min(count, p.slots);
  });
}

// Fills `counts`, and the first that many of each region's `indices`.
template <template <class> class Region, class Option>
void find_first_hits_on_cuda(const HitSearch& search, Option option, const Context& context) {
  with_float_type(search.points.table().dtype(), [&]<class P>(P) {
    launch(context, find_points<P, Region<Real<P>>, Option>, search.regions.total(), search,
           option);
  });
}

}  // namespace voxops::geometry::bvh
