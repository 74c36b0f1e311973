// Builds the lists: a counting sort by cell, and a transposition by pixel.
#include <algorithm>
#include <array>

#include "lift_splat/kernels.h"
#include "runtime/counting_sort.h"
#include "runtime/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lift_splat/cpu_plan.cc"
#include <hwy/foreach_target.h>

#include "voxel_pool/cells-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

void find_narrow_cells(const ConstTable& coords, const VoxelGrid& grid, int64_t batch, Range points,
                       int32_t* cells) {
  find_cells(coords, grid, batch, points, cells);
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::splat {
namespace {

constexpr int64_t kChunk = 1024;

// `find_owners` and `find_partners` each take (batch, at most kChunk points, int32_t* to).
// `owners` is left with the former's results.
template <class FindOwners, class FindPartners>
void sort_into(const Lists& lists, const Scratch<int32_t>& owners, const FindOwners& find_owners,
               const FindPartners& find_partners, const Context& context) {
  // Points with no list share a last key, so that no loop here branches.
  const auto key_of = [spare = static_cast<uint32_t>(lists.count())](int32_t owner) {
    return std::min(static_cast<uint32_t>(owner), spare);
  };
  counting_sort<int32_t>(
      {lists.batches(), lists.points(), lists.count() + 1},
      Team(context, lists.batches() * (8 * lists.points() + lists.count())), context,
      [&](int64_t batch, Range all, int32_t* counts) {
        for_each_piece(all, kChunk, [&, owner = owners.row(batch), key_of](Range points) {
          find_owners(batch, points, owner + points.begin);
          for (int64_t i = points.begin; i < points.end; ++i) ++counts[key_of(owner[i])];
        });
      },
      [&](int64_t batch, int64_t list, int32_t end) {
        if (list < lists.count()) lists.ends(batch)[list] = end;
      },
      [&](int64_t batch, Range all, int32_t* cursors) {
        for_each_piece(all, kChunk, [&](Range points) {
          std::array<int32_t, kChunk> partners;
          find_partners(batch, points, partners.data());
          const int32_t* owner = owners.row(batch) + points.begin;
          Entry* entries = lists.entries(batch);
          const auto key = key_of;
          for (int64_t i = 0; i < points.size(); ++i) {
            entries[cursors[key(owner[i])]++] = {static_cast<int32_t>(points.begin + i),
                                                 partners[i]};
          }
        });
      });
}

void find_pixels(Frustum frustum, Range points, int32_t* pixels) {
  for (int32_t point = points.begin; point < points.end;) {
    const int32_t count =
        std::min<int32_t>(frustum.image - point % frustum.image, points.end - point);
    const int32_t first = frustum.pixel_of(point);
    for (int32_t i = 0; i < count; ++i) *pixels++ = first + i;
    point += count;
  }
}

void list_rays(const Scratch<int32_t>& cells, Frustum frustum, const Lists& by_pixel,
               const Context& context) {
  const Team team(context, 3 * by_pixel.batches() * by_pixel.points());
  team.for_each(by_pixel.batches() * by_pixel.count(), [&, frustum](int64_t task, int /*member*/) {
    const int64_t batch = task / by_pixel.count();
    const auto pixel = static_cast<int32_t>(task % by_pixel.count());
    const int32_t* cell = cells.row(batch);
    Entry* ray = by_pixel.entries(batch) + int64_t{pixel} * frustum.depths;
    const int64_t nearest = frustum.nearest_point_of(pixel), step = frustum.image;
    for (int64_t d = 0, depths = frustum.depths; d < depths; ++d) {
      ray[d] = {static_cast<int32_t>(nearest + d * step), cell[nearest + d * step]};
    }
    by_pixel.ends(batch)[pixel] = (pixel + 1) * frustum.depths;
  });
}

}  // namespace

void plan_on_cpu(const ConstTable& coords, const VoxelGrid& grid, Frustum frustum,
                 const Lists& by_cell, const Lists& by_pixel, const Context& context) {
  const Scratch<int32_t> cells(context, coords.batches(), coords.rows());
  sort_into(
      by_cell, cells,
      [&](int64_t batch, Range points, int32_t* to) {
        VOXOPS_DISPATCH(find_narrow_cells)(coords, grid, batch, points, to);
      },
      [&](int64_t /*batch*/, Range points, int32_t* to) { find_pixels(frustum, points, to); },
      context);
  list_rays(cells, frustum, by_pixel, context);
}

void list_on_cpu(const ConstTable& owners, const ConstTable& partners, const Lists& lists,
                 const Context& context) {
  const auto reader_of = [](const ConstTable& table) {
    return [&table](int64_t batch, Range points, int32_t* to) {
      std::array<int64_t, kChunk> room;
      std::ranges::transform(indices_of(table, batch, points, room.data()), to, narrowed);
    };
  };
  sort_into(lists, Scratch<int32_t>(context, lists.batches(), lists.points()), reader_of(owners),
            reader_of(partners), context);
}

}  // namespace voxops::splat
#endif
