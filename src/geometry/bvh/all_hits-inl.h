// Finds all the points inside a region, for callers that use them and then move on to the next.
#if defined(VOXOPS_BVH_ALL_HITS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_ALL_HITS_INL_H
#undef VOXOPS_BVH_ALL_HITS_INL_H
#else
#define VOXOPS_BVH_ALL_HITS_INL_H
#endif

#include <span>

#include "geometry/bvh/batched_search-inl.h"
#include "geometry/bvh/forest.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

template <class R, class Region>
class AllHits {
 public:
  // `points` is one cloud, of 1 to `kMaxPoints`. It will be searched for `region(0)` to
  // `region(searches - 1)`, by at most so many threads.
  template <class RegionOf>
  AllHits(const ConstTable& points, int64_t searches, const RegionOf& region, int64_t threads,
          const Context& context)
      : points_(points.rows()),
        forest_(
            1, [&](int64_t /*cloud*/) { return Part{{0, points.rows()}, searches}; }, kShortestTree,
            context,
            [&](Bvh<R>& tree, int64_t /*cloud*/, Range rows, std::byte* workspace) {
              build_for_searches(tree, points, 0, rows, searches, region, workspace);
            }),
        workspace_(context, threads, Search::workspace_size(1, points_)),
        hits_(context, threads, points_) {}

  // Their rows, ascending. The caller may change them, until this thread searches again.
  std::span<int64_t> inside(const Region& region, int thread) const {
    const std::span all(hits_.row(thread), points_);
    size_t count = 0;
    for (const auto& tree : forest_.of(0)) {
      Search search(tree.bvh, tree.bvh.points(), workspace_.row(thread));
      search.add(region, all.subspan(count));
      search.run();
      for (int64_t& hit : search.finish(0)) {
        hit += tree.first_row;
        ++count;
      }
    }
    return all.first(count);
  }

 private:
  using Search = BatchedSearch<R, Region>;
  static constexpr int64_t kShortestTree = 4096;

  int64_t points_;
  Forest<R> forest_;
  Scratch<int32_t> workspace_;
  Scratch<int64_t> hits_;
};

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
