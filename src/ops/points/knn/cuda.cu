// Brute force. A block brings the cloud through shared memory, and each warp measures 32 points at
// a time from its few queries. A query's nearest points lie sorted across the lanes, so one scan of
// the cloud finds 32, and the next scan the 32 after those.
#include <array>
#include <bit>
#include <limits>

#include "cuda/launch.h"
#include "geometry/cuda_groups.h"
#include "geometry/cuda_points.h"
#include "geometry/distance-inl.h"
#include "ops/points/knn/kernels.h"
#include "ops/points/knn/nearest.h"

namespace voxops::ops::points::knn {
namespace {

using namespace geometry::HWY_NAMESPACE;

constexpr int kPerWarp = 4;  // queries
constexpr int kPerBlock = kPerWarp * kWarpsPerBlock;

// The whole warp calls each method. Squared distances are compared by their bits, which order as
// they do, with NaN after infinity.
template <class R>
class NearestInWarp {
 public:
  // Starts on the `count` neighbours after those that the last scan found.
  __device__ void start_scan(int count) {
    found_ = {__shfl_sync(kWholeWarp, own_.key, kWarp - 1),
              __shfl_sync(kWholeWarp, own_.id, kWarp - 1)};
    own_ = {kInfinity + 1, Neighbour<R>::kMissing};
    worst_ = own_.key;
    last_lane_ = count - 1;
  }

  __device__ bool may_take(R distance2) const { return std::bit_cast<Bits<R>>(distance2) < worst_; }

  // Each lane offers point `first + lane`. Ids rise from call to call, so ties stay in order.
  __device__ void offer(R distance2, int32_t first) {
    const auto key = std::bit_cast<Bits<R>>(distance2);
    const bool is_new = key >= found_.key + (first + lane_in_warp() > found_.id ? 0 : 1);
    unsigned lanes = __ballot_sync(kWholeWarp, key < worst_ && is_new);
    if (lanes == 0) return;
    for (; lanes != 0; lanes &= lanes - 1) {
      const int lane = __ffs(static_cast<int>(lanes)) - 1;
      insert({__shfl_sync(kWholeWarp, key, lane), first + lane});
    }
    worst_ = __shfl_sync(kWholeWarp, own_.key, last_lane_);
  }

  __device__ Neighbour<R> own() const {
    return {std::bit_cast<R>(hn::Min(own_.key, kInfinity)), own_.id};
  }

 private:
  static constexpr auto kInfinity = std::bit_cast<Bits<R>>(std::numeric_limits<R>::infinity());

  struct Entry {
    Bits<R> key;
    int32_t id;
  };

  __device__ void insert(Entry entry) {
    const Entry before{__shfl_up_sync(kWholeWarp, own_.key, 1),
                       __shfl_up_sync(kWholeWarp, own_.id, 1)};
    if (entry.key < own_.key) own_ = lane_in_warp() > 0 && entry.key < before.key ? before : entry;
  }

  Entry own_{0, -1};  // before every point
  Entry found_{};     // the furthest of the last scan
  Bits<R> worst_ = 0;
  int last_lane_ = 0;
};

// Points or queries, of `packs` packs each. Those past the end are NaN, and near nothing.
template <class R>
struct PackedRows {
  const PackedPoint<R>* data;
  unsigned count;
  int64_t packs;

  __device__ PackedPoint<R> read(unsigned row, int64_t pack) const {
    if (row < count && pack < packs) return data[row * packs + pack];
    return {std::numeric_limits<R>::quiet_NaN()};
  }
};

// From a lane's point to each of the warp's queries.
template <class R>
using Distances = std::array<R, kPerWarp>;

// Each of these calls `offer(distances, first)` for every 32 points in turn.

struct InSpace {
  static constexpr int kTile = 8 * kBlock;

  template <class R, class Offer>
  static __device__ void scan(PackedRows<R> queries, PackedRows<R> points, const Offer& offer) {
    __shared__ std::array<PackedPoint<R>, kTile> tile;
    queries.packs = points.packs = 1;  // as it is, but now known to the compiler
    std::array<std::array<R, 3>, kPerWarp> own;
    for (int q = 0; q < kPerWarp; ++q) {
      own[q] = position_of<R>(queries.read(warp_in_block() * kPerWarp + q, 0));
    }
    for (unsigned first = 0; first < points.count; first += kTile) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < kTile; i += kBlock) {
        tile[i + threadIdx.x] = points.read(first + i + threadIdx.x, 0);
      }
      __syncthreads();
      const PackedPoint<R>* point = &tile[lane_in_warp()];
      const unsigned end = hn::Min(first + kTile, points.count);
#pragma unroll 1
      for (unsigned id = first; id < end; id += kWarp) {
        const auto xyz = position_of<R>(point[id - first]);
        Distances<R> distances;
        for (int q = 0; q < kPerWarp; ++q) {
          distances[q] = squared_distance(hn::ScalableTag<R>(), own[q], xyz);
        }
        offer(distances, id);
      }
    }
  }
};

// As in a product of matrices, a lane sums for several points and queries, over tiles of columns.
struct InAnyDimensions {
  static constexpr int kPerLane = 4;  // points
  static constexpr int kPoints = kPerLane * kWarp;
  static constexpr int kPacks = kBlock / kPerBlock;

  // A spare pack in each row keeps the lanes on different banks.
  template <class R, size_t kRows>
  using Tile = std::array<std::array<PackedPoint<R>, kPacks + 1>, kRows>;

  template <class R, size_t kRows>
  static __device__ void load(const PackedRows<R>& from, unsigned first, int64_t first_pack,
                              Tile<R, kRows>& tile) {
#pragma unroll
    for (unsigned i = 0; i < kRows; i += kBlock / kPacks) {
      const unsigned row = i + threadIdx.x / kPacks, pack = threadIdx.x % kPacks;
      tile[row][pack] = from.read(first + row, first_pack + pack);
    }
  }

  template <class R>
  static __device__ void add_squares(const PackedPoint<R> a, const PackedPoint<R> b, R& sum) {
    for (int column = 0; column < 4; ++column) {
      const R offset = a.values[column] - b.values[column];
      sum += offset * offset;
    }
  }

  template <class R, class Offer>
  static __device__ void scan(PackedRows<R> queries, PackedRows<R> points, const Offer& offer) {
    __shared__ Tile<R, kPerBlock> query_tile;
    __shared__ Tile<R, kPoints> point_tile;
    for (unsigned first = 0; first < points.count; first += kPoints) {
      std::array<Distances<R>, kPerLane> sums{};
      for (int64_t first_pack = 0; first_pack < points.packs; first_pack += kPacks) {
        __syncthreads();
        load(queries, 0, first_pack, query_tile);
        load(points, first, first_pack, point_tile);
        __syncthreads();
        const auto packs = static_cast<int>(hn::Min<int64_t>(points.packs - first_pack, kPacks));
#pragma unroll 1
        for (int pack = 0; pack < packs; ++pack) {
#pragma unroll
          for (int i = 0; i < kPerLane * kPerWarp; ++i) {
            const int p = i / kPerWarp, q = i % kPerWarp;
            add_squares(query_tile[warp_in_block() * kPerWarp + q][pack],
                        point_tile[p * kWarp + lane_in_warp()][pack], sums[p][q]);
          }
        }
      }
#pragma unroll
      for (int p = 0; p < kPerLane; ++p) offer(sums[p], first + p * kWarp);
    }
  }
};

template <class R, class Space>
__global__ void find_nearest(const __grid_constant__ Search search, const PackedPoint<R>* points,
                             const PackedPoint<R>* queries, QueryGroups groups) {
  const int64_t packs = packs_per_point(search.points.table());
  groups.for_each(search.queries, [&](int64_t cloud, Range group) {
    const auto packed = [packs](const PackedPoint<R>* all, Range rows) {
      return PackedRows<R>{all + rows.begin * packs, static_cast<unsigned>(rows.size()), packs};
    };
    std::array<NearestInWarp<R>, kPerWarp> nearest;
    const auto offer = [&](const Distances<R>& distances, unsigned first) {
      bool wanted = false;
      for (int q = 0; q < kPerWarp; ++q) wanted |= nearest[q].may_take(distances[q]);
      if (!__any_sync(kWholeWarp, wanted)) return;
#pragma unroll
      for (int q = 0; q < kPerWarp; ++q) {
        nearest[q].offer(distances[q], static_cast<int32_t>(first));
      }
    };
    for (int64_t found = 0; found < search.k(); found += kWarp) {
      const auto count = static_cast<int>(hn::Min<int64_t>(search.k() - found, kWarp));
      for (auto& list : nearest) list.start_scan(count);
      Space::scan(packed(queries, group), packed(points, search.points.rows(cloud)), offer);
      const int64_t first_index = search.points.first_index(cloud);
#pragma unroll
      for (int q = 0; q < kPerWarp; ++q) {
        const int64_t query = group.begin + (warp_in_block() * kPerWarp + q);
        if (query >= group.end || lane_in_warp() >= count) break;
        nearest[q].own().report(found + lane_in_warp(), [&](int64_t rank, R distance, int64_t id) {
          Row(search.distances, 0, query).write(rank, distance);
          search.indices[query * search.k() + rank] = first_index + id;
        });
      }
    }
  });
}

}  // namespace

void search_on_cuda(const Search& search, const Context& context) {
  with_real_type(search.distances.dtype(), [&]<class R>(R) {
    const auto points = pack_points<R>(search.points.table(), context);
    const auto queries = pack_points<R>(search.queries.table(), context);
    const QueryGroups groups(search.queries, kPerBlock);
    launch(context,
           search.dimensions() <= 3 ? find_nearest<R, InSpace> : find_nearest<R, InAnyDimensions>,
           groups.tasks(), search, points.data(), queries.data(), groups);
  });
}

}  // namespace voxops::ops::points::knn
