// Builds the lists: a radix sort by cell, and a transposition by pixel.
#include "lift_splat/kernels.h"
#include "runtime/cuda/elements.h"
#include "runtime/cuda/sorted_entries.h"
#include "voxel_pool/cell.h"

namespace voxops::cuda {
namespace {

using splat::Lists;

// Each source gives a point's list, or a negative number, and its partner.

struct FrustumPoints {
  ConstTable coords;
  VoxelGrid grid;
  splat::Frustum frustum;

  __device__ int64_t owner(int64_t batch, int32_t point) const {
    const Row xyz(coords, batch, point);
    return voxels::cell_of(grid, xyz.read_index(0), xyz.read_index(1), xyz.read_index(2));
  }
  __device__ int32_t partner(int64_t /*batch*/, int32_t point) const {
    return frustum.pixel_of(point);
  }
};

struct GivenPoints {
  splat::Pairs pairs;

  __device__ int64_t owner(int64_t batch, int32_t point) const {
    return Row(pairs.owners, batch, point).read_index(0);
  }
  __device__ int32_t partner(int64_t batch, int32_t point) const {
    return splat::narrowed(pairs.partners ? Row(*pairs.partners, batch, point).read_index(0)
                                          : point / pairs.per_partner);
  }
};

// Each batch element has a spare list after its own, so its points stay in its own entries.
template <class Source>
struct ListOf {
  Source source;
  Lists lists;

  __device__ int64_t operator()(int64_t number) const {
    const int64_t batch = number / lists.points();
    const int64_t owner = source.owner(batch, static_cast<int32_t>(number % lists.points()));
    return batch * (lists.count() + 1) +
           (owner >= 0 && owner < lists.count() ? owner : lists.count());
  }
};

template <class Source, class Key>
__global__ void write_entries(const __grid_constant__ ListOf<Source> job, Sorted<Key> sorted) {
  for_each_item(sorted.count, [&](int64_t place) {
    const auto points = static_cast<Key>(job.lists.points());
    const auto point = static_cast<int32_t>(sorted.entries[place] % points);
    job.lists.entries(0)[place] = {point,
                                   job.source.partner(sorted.entries[place] / points, point)};
  });
}

template <class Key>
__global__ void write_ends(Lists lists, Sorted<Key> sorted) {
  for_each_item(lists.batches() * lists.count(), [&](int64_t list) {
    const int64_t batch = list / lists.count(), first = batch * lists.points();
    lists.ends(0)[list] =
        static_cast<int32_t>(sorted.end_of(static_cast<Key>(list + batch), first) - first);
  });
}

template <class Source>
void sort_into(const Lists& lists, const Source& source, const Context& context) {
  const ListOf<Source> job{source, lists};
  const int64_t batches = lists.batches();
  SortedEntries(batches * lists.points(), batches * (lists.count() + 1), job, context)
      .visit([&]<class Key>(const Sorted<Key>& sorted) {
        launch(context, write_entries<Source, Key>, blocks_for(sorted.count), job, sorted);
        launch(context, write_ends<Key>, blocks_for(batches * lists.count()), lists, sorted);
      });
}

__global__ void list_rays(const __grid_constant__ FrustumPoints source, Lists lists,
                          Groups groups) {
  groups.for_each(lists.batches() * lists.count(), [&](int64_t ray) {
    const splat::Frustum frustum = source.frustum;
    const auto pixel = static_cast<int32_t>(ray % lists.count());
    for (int64_t d = groups.lane(); d < frustum.depths; d += groups.lanes()) {
      const auto point = static_cast<int32_t>(frustum.nearest_point_of(pixel) + d * frustum.image);
      lists.entries(0)[ray * frustum.depths + d] = {
          point, static_cast<int32_t>(source.owner(ray / lists.count(), point))};
    }
    if (groups.lane() == 0) lists.ends(0)[ray] = (pixel + 1) * frustum.depths;
  });
}

}  // namespace
}  // namespace voxops::cuda

namespace voxops {

void splat::plan_on_cuda(const ConstTable& coords, const VoxelGrid& grid, Frustum frustum,
                         const Lists& by_cell, const Lists& by_pixel, const Context& context) {
  const cuda::FrustumPoints source{coords, grid, frustum};
  cuda::sort_into(by_cell, source, context);
  const cuda::Groups groups(4);  // whole sectors, both of coords and of entries
  cuda::launch(context, cuda::list_rays, groups.tasks(by_pixel.batches() * by_pixel.count()),
               source, by_pixel, groups);
}

void splat::list_on_cuda(const Pairs& pairs, const Lists& lists, const Context& context) {
  cuda::sort_into(lists, cuda::GivenPoints{pairs}, context);
}

}  // namespace voxops
