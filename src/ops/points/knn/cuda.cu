// A thread takes a query, and looks at every point.
#include "cuda/launch.h"
#include "geometry/cuda_points.h"
#include "geometry/distance-inl.h"
#include "ops/points/knn/kernels.h"
#include "ops/points/knn/nearest.h"

namespace voxops::ops::points::knn {
namespace {

using namespace geometry::HWY_NAMESPACE;

template <class R>
__global__ void find_nearest(const __grid_constant__ Search search, const PackedPoint<R>* points,
                             Neighbour<R>* heaps) {
  const int64_t queries = search.queries.rows(), all = search.queries.batches() * queries;
  const int64_t k = search.distances.columns();
  const auto count = static_cast<int32_t>(search.points.rows());
  for_each_item(all, [&](int64_t item) {
    const int64_t batch = item / queries;
    const auto query = Row(search.queries, batch, item % queries).template read_first<R, 3>();
    const PackedPoint<R>* cloud = points + batch * count;
    Nearest<R> nearest(heaps + item, k, all);
#pragma unroll 4
    for (int32_t i = 0; i < count; ++i) {
      nearest.offer({squared_distance(hn::ScalableTag<R>(), query, position_of<R>(cloud[i])), i});
    }
    nearest.take_all([&](int64_t rank, R distance, int64_t index) {
      Row(search.distances, batch, item % queries).write(rank, distance);
      search.indices[item * k + rank] = index;
    });
  });
}

}  // namespace

void search_on_cuda(const Search& search, const Context& context) {
  with_real_type(search.points.dtype(), [&]<class R>(R) {
    const auto points = pack_points<R>(search.points, context);
    const Scratch<Neighbour<R>> heaps(context, search.distances.elements());
    launch(context, find_nearest<R>, blocks_for(search.queries.batches() * search.queries.rows()),
           search, points.data(), heaps.data());
  });
}

}  // namespace voxops::ops::points::knn
