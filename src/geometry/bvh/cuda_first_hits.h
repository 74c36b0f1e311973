// Finds the first points, by index, inside each region, by brute force. A block loads the cloud
// into registers a tile at a time, and tests each tile against those of its regions that still have
// room.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "cuda/elements.h"
#include "cuda/launch.h"
#include "geometry/ball-inl.h"
#include "geometry/boxes/inside-inl.h"
#include "geometry/bvh/hit_search.h"
#include "geometry/cuda_groups.h"

namespace voxops::geometry::bvh {

using namespace boxes::HWY_NAMESPACE;

inline constexpr int kRegionsPerBlock = 16;     // at most
inline constexpr int kTilePoints = kWarp * 32;  // so that a warp holds a bit for each
inline constexpr int kPointsPerThread = kTilePoints / kBlock;

// Bit i of word k says whether point `32 k + i` of the tile is inside.
using TileHits = std::array<unsigned, kWarp>;

template <class P>
class PointTile {
 public:
  // The cloud has `size` points. Those past its end are NaN, and inside nothing.
  __device__ void load(const ConstTable& points, const P* cloud, int64_t size, int64_t first) {
    const int own = warp_in_block() * kPointsPerThread * kWarp + lane_in_warp();
    const auto left = static_cast<int>(hn::Min<int64_t>(size - first, kTilePoints)) - own;
    int64_t offset = (first + own) * points.row_stride();
#pragma unroll
    for (int k = 0; k < kPointsPerThread; ++k, offset += kWarp * points.row_stride()) {
      xyz_[k][0] = std::numeric_limits<Real<P>>::quiet_NaN();
      for (int axis = 0; axis < 3 && k * kWarp < left; ++axis) {
        xyz_[k][axis] = widen(cloud[offset + axis * points.column_stride()]);
      }
    }
  }

  template <class Region>
  __device__ void test(const Region region, TileHits& hits) const {
#pragma unroll
    for (int k = 0; k < kPointsPerThread; ++k) {
      const unsigned word =
          __ballot_sync(kWholeWarp, inside(hn::ScalableTag<Real<P>>(), region, xyz_[k]));
      if (lane_in_warp() == 0) hits[warp_in_block() * kPointsPerThread + k] = word;
    }
  }

 private:
  std::array<std::array<Real<P>, 3>, kPointsPerThread> xyz_{};
};

// A warp appends a tile's hits to the `count` that `indices` has, as far as its `slots` go.
__device__ inline void append_hits(const TileHits& hits, int64_t first_index, int64_t* indices,
                                   int64_t slots, int64_t& count) {
  const int lane = lane_in_warp();
  unsigned word = hits[lane];
  if (!__any_sync(kWholeWarp, word != 0)) return;
  const int so_far = sum_up_to_lane<int>(__popc(word));
  int64_t slot = count + so_far - __popc(word);
  for (; word != 0 && slot < slots; word &= word - 1) {
    indices[slot++] = first_index + (lane * kWarp + __ffs(static_cast<int>(word)) - 1);
  }
  __syncwarp();
  if (lane == kWarp - 1) count = hn::Min(slot, slots);
}

template <class P, class Region, class Option>
__global__ void find_points(const __grid_constant__ HitSearch p, Option option,
                            QueryGroups groups) {
  __shared__ std::array<Region, kRegionsPerBlock> regions;
  __shared__ std::array<int64_t, kRegionsPerBlock> counts;
  alignas(kPackBytes) __shared__ std::array<TileHits, kRegionsPerBlock> hits;

  groups.for_each(p.regions, [&](int64_t cloud, Range group) {
    const int thread = thread_in_block(), lane = lane_in_warp();
    const auto size = static_cast<int>(group.size());
    if (thread < size) {
      const Row fields(p.regions.table(), 0, group.begin + thread);
      regions[thread] = {fields.template read_first<Real<P>, Region::kFields>(), option};
      counts[thread] = 0;
    }
    const ConstTable& table = p.points.table();
    const Range rows = p.points.rows(cloud);
    const P* points = static_cast<const P*>(table.data()) + table.offset_of(rows.begin);
    const int64_t first_index = p.points.first_index(cloud);
    PointTile<P> tile;
    tile.load(table, points, rows.size(), 0);
    __syncthreads();

    for (int64_t first = 0; first < rows.size(); first += kTilePoints) {
      const unsigned open = __ballot_sync(kWholeWarp, lane < size && counts[lane] < p.slots);
      if (open == 0) break;
      for (unsigned left = open; left != 0; left &= left - 1) {
        const int r = __ffs(static_cast<int>(left)) - 1;
        tile.test(regions[r], hits[r]);
      }
      tile.load(table, points, rows.size(), first + kTilePoints);  // arrives as hits are written
      __syncthreads();
      for (int r = warp_in_block(); r < size; r += kWarpsPerBlock) {
        if ((open >> r & 1) == 0) continue;
        append_hits(hits[r], first_index + first, p.indices + (group.begin + r) * p.slots, p.slots,
                    counts[r]);
      }
      __syncthreads();
    }
    if (thread < size) p.counts[group.begin + thread] = counts[thread];
    __syncthreads();
  });
}

// Fills `counts`, and the first that many of each region's `indices`.
template <template <class> class Region, class Option>
void find_first_hits_on_cuda(const HitSearch& search, Option option, const Context& context) {
  // Regions share a block only once there are enough blocks to fill the device.
  const QueryGroups groups(
      search.regions,
      std::clamp<int64_t>(search.regions.total() / kBlocksToFill, 1, kRegionsPerBlock));
  with_float_type(search.points.table().dtype(), [&]<class P>(P) {
    launch(context, find_points<P, Region<Real<P>>, Option>, groups.tasks(), search, option,
           groups);
  });
}

}  // namespace voxops::geometry::bvh
