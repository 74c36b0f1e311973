// Decides whether a BVH is worth sorting.
#if defined(VOXOPS_BVH_BUILD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_BUILD_INL_H
#undef VOXOPS_BVH_BUILD_INL_H
#else
#define VOXOPS_BVH_BUILD_INL_H
#endif

#include <cstddef>
#include <cstdint>

#include "geometry/bvh/node-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

// Builds a BVH for `region(0)` to `region(searches - 1)`, and sorts it only if a sample of those
// searches visits enough leaves to repay that. A scan in the sensor's order is already coherent.
template <class R, class RegionOf>
void build_for_searches(Bvh<R>& tree, const ConstTable& table, Range rows, int64_t searches,
                        const RegionOf& region, std::byte* sort_workspace) {
  constexpr int64_t kProbes = 16;
  const bool very_many = searches >= tree.leaves();  // too many to judge by a sample
  tree.build(table, rows, very_many ? sort_workspace : nullptr);
  if (sort_workspace == nullptr || very_many) return;
  const int64_t allowed = kProbes * kSearchesToSort * tree.leaves() / searches;
  int64_t met = 0;
  for (int64_t probe = 0; probe < kProbes && met < allowed; ++probe) {
    const auto sample = region(searches * (2 * probe + 1) / (2 * kProbes));
    tree.search([&](int level, int64_t index)
                    HWY_ATTR { return bits_to_search(tree.node(level, index), sample); },
                [&](int64_t /*leaf*/) { return ++met < allowed; });
  }
  if (met >= allowed) tree.sort(sort_workspace);
}

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
