// Finds all the points inside a region, for callers that use them and then move on to the next.
#if defined(VOXOPS_BVH_ALL_HITS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_ALL_HITS_INL_H
#undef VOXOPS_BVH_ALL_HITS_INL_H
#else
#define VOXOPS_BVH_ALL_HITS_INL_H
#endif

#include <algorithm>
#include <span>

#include "geometry/bvh/build-inl.h"
#include "geometry/bvh/forest.h"
#include "geometry/bvh/partial_sort-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

template <class R, class Region>
class AllHits {
 public:
  // `points` is one cloud, of 1 to 2^30. It will be searched for `region(0)` to
  // `region(searches - 1)`, by at most so many threads.
  template <class RegionOf>
  AllHits(const ConstTable& points, int64_t searches, const RegionOf& region, int64_t threads,
          const Context& context)
      : points_(points.rows()),
        forest_(
            1, [&](int64_t /*cloud*/) { return Part{{0, points.rows()}, searches}; }, kShortestTree,
            context,
            [&](Bvh<R>& tree, int64_t /*cloud*/, Range rows, std::byte* workspace) {
              build_for_searches(tree, points, rows, searches, region, workspace);
            }),
        ids_(context, 2 * threads, points_ + kFanout + kRankSortSize),
        hits_(context, threads, points_) {}

  // Their rows, ascending. They last until this thread searches again.
  std::span<const int64_t> inside(const Region& region, int thread) const {
    int64_t *first = hits_.row(thread), *next = first;
    if (holds_no_point(region)) return {};
    for (const auto& tree : forest_.of(0)) {
      const std::span found = search(tree.bvh, region, ids_.row(int64_t{2} * thread));
      const std::span rows(next, found.size());
      if (tree.bvh.sorted()) {
        sort_smallest(found, {0, tree.bvh.points()}, ids_.row(int64_t{2} * thread + 1), rows);
      } else {
        std::ranges::copy(found, next);
      }
      for (int64_t& row : rows) row += tree.first_row;
      next += rows.size();
    }
    return {first, next};
  }

 private:
  // The arguments are copies, so that the stores cannot alias them.
  static std::span<int32_t> search(const Bvh<R> tree, const Region region, int32_t* found) {
    size_t count = 0;
    tree.search([&](int level, int64_t index)
                    HWY_ATTR { return bits_to_search(tree.node(level, index), region); },
                [&](int64_t leaf) HWY_ATTR {
                  const int32_t* ids = tree.ids() + leaf * kFanout;
                  count += compress_store(
                      bits_inside(tree, leaf, region),
                      [ids](auto d, int64_t i) HWY_ATTR { return hn::Load(d, ids + i); },
                      found + count);
                  return true;
                });
    return {found, count};
  }

  static constexpr int64_t kShortestTree = 4096;

  int64_t points_;
  Forest<R> forest_;
  Scratch<int32_t> ids_;  // for each thread, those found and room to sort them
  Scratch<int64_t> hits_;
};

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
