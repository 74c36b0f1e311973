// A thread takes a query, and looks at every point.
#include <array>

#include "cuda/launch.h"
#include "geometry/cuda_points.h"
#include "geometry/distance-inl.h"
#include "ops/points/knn/kernels.h"
#include "ops/points/knn/nearest.h"

namespace voxops::ops::points::knn {
namespace {

using namespace geometry::HWY_NAMESPACE;

// Each of these offers `nearest` all `count` points, which take `packs` packs each.

struct InSpace {
  template <class R>
  static __device__ void scan(const PackedPoint<R>* query, const PackedPoint<R>* points,
                              int32_t count, int64_t /*packs*/, Nearest<R>& nearest) {
    const auto xyz = position_of<R>(*query);
#pragma unroll 4
    for (int32_t i = 0; i < count; ++i) {
      nearest.offer({squared_distance(hn::ScalableTag<R>(), xyz, position_of<R>(points[i])), i});
    }
  }
};

struct InAnyDimensions {
  static constexpr int kTogether = 8;  // points that share each load of the query

  template <class R>
  static __device__ void scan(const PackedPoint<R>* query, const PackedPoint<R>* points,
                              int32_t count, int64_t packs, Nearest<R>& nearest) {
    for (int64_t first = 0; first < count; first += kTogether) {
      std::array<R, kTogether> sums{};
      for (int64_t pack = 0; pack < packs; ++pack) {
        const PackedPoint<R> own = query[pack];
#pragma unroll
        for (int i = 0; i < kTogether; ++i) {
          const PackedPoint<R> other =
              points[hn::Min<int64_t>(first + i, count - 1) * packs + pack];
          for (int column = 0; column < 4; ++column) {
            const R offset = own.values[column] - other.values[column];
            sums[i] += offset * offset;
          }
        }
      }
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        if (first + i < count) nearest.offer({sums[i], static_cast<int32_t>(first + i)});
      }
    }
  }
};

template <class R, class Space>
__global__ void find_nearest(const __grid_constant__ Search search, const PackedPoint<R>* points,
                             const PackedPoint<R>* queries, Neighbour<R>* heaps) {
  const int64_t all = search.queries.total(), packs = packs_per_point(search.points.table());
  for_each_item(all, [&](int64_t query) {
    const int64_t cloud = search.queries.cloud_of(query);
    const Range rows = search.points.rows(cloud);
    Nearest<R> nearest(heaps + query, search.k(), all);
    Space::scan(queries + query * packs, points + rows.begin * packs,
                static_cast<int32_t>(rows.size()), packs, nearest);
    const int64_t first_index = search.points.first_index(cloud);
    nearest.take_all([&](int64_t rank, R distance, int64_t id) {
      Row(search.distances, 0, query).write(rank, distance);
      search.indices[query * search.k() + rank] = first_index + id;
    });
  });
}

}  // namespace

void search_on_cuda(const Search& search, const Context& context) {
  with_real_type(search.distances.dtype(), [&]<class R>(R) {
    const auto points = pack_points<R>(search.points.table(), context);
    const auto queries = pack_points<R>(search.queries.table(), context);
    const Scratch<Neighbour<R>> heaps(context, search.distances.elements());
    launch(context,
           search.dimensions() <= 3 ? find_nearest<R, InSpace> : find_nearest<R, InAnyDimensions>,
           blocks_for(search.queries.total()), search, points.data(), queries.data(), heaps.data());
  });
}

}  // namespace voxops::ops::points::knn
