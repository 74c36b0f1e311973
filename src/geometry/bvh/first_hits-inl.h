// Finds the first points, by index, inside each region.
//
// A cloud is searched in waves of ids, each three times as long as all before it. A search that is
// full skips the later waves, so a dense region costs no more than a sparse one. Copies of a region
// share one search.
#if defined(VOXOPS_BVH_FIRST_HITS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_FIRST_HITS_INL_H
#undef VOXOPS_BVH_FIRST_HITS_INL_H
#else
#define VOXOPS_BVH_FIRST_HITS_INL_H
#endif

#include <algorithm>
#include <array>
#include <span>

#include "cpu/repeated_rows.h"
#include "geometry/bvh/batched_search-inl.h"
#include "geometry/bvh/build-inl.h"
#include "geometry/bvh/forest.h"
#include "geometry/bvh/hit_search.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

// The searches of each cloud that are not yet full, as rows of `regions`. Copies are left out.
class OpenSearches {
 public:
  OpenSearches(const HitSearch& job, const int64_t* originals, const Context& context)
      : job_(job), all_(context, job.regions.total()), sizes_(context, job.regions.count()) {
    for (int64_t cloud = 0; cloud < job.regions.count(); ++cloud) {
      const Range rows = job.regions.rows(cloud);
      int64_t end = rows.begin;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        if (originals[row] == row) all_[end++] = row;
      }
      sizes_[cloud] = end - rows.begin;
    }
  }

  std::span<int64_t> of(int64_t cloud) const {
    return {all_.data() + job_.regions.rows(cloud).begin, static_cast<size_t>(sizes_[cloud])};
  }

  // Closes those that are full, or whose cloud has no more than `seen` points. Returns how many
  // stay.
  int64_t close_finished(int64_t seen) const {
    const auto is_full = [this](int64_t search) { return job_.counts[search] == job_.slots; };
    int64_t open = 0;
    for (int64_t cloud = 0; cloud < job_.regions.count(); ++cloud) {
      if (job_.points.rows(cloud).size() <= seen) sizes_[cloud] = 0;
      sizes_[cloud] -= std::ssize(std::ranges::remove_if(of(cloud), is_full));
      open += sizes_[cloud];
    }
    return open;
  }

 private:
  const HitSearch& job_;
  Scratch<int64_t> all_;
  Scratch<int64_t> sizes_;
};

// Runs some searches on one BVH, whose id 0 is index `first`, and appends what they find.
template <class R, class RegionOf>
void search_tree(const Bvh<R>& tree, int64_t first, std::span<const int64_t> searches,
                 const RegionOf& region, const HitSearch& job, int32_t* workspace) {
  using Searches = BatchedSearch<R, decltype(region(0))>;
  Searches batched(tree, std::min(job.slots, tree.points()), workspace);
  std::array<int64_t, Searches::kMaxSearches> added;
  int count = 0;
  for (const int64_t search : searches) {
    if (job.counts[search] == job.slots) continue;
    added[count++] = search;
    batched.add(region(search),
                std::span(job.indices + search * job.slots, job.slots).subspan(job.counts[search]));
  }
  batched.run();
  for (int i = 0; i < count; ++i) {
    const std::span hits = batched.finish(i);
    for (int64_t& hit : hits) hit += first;
    job.counts[added[i]] += std::ssize(hits);
  }
}

inline constexpr int64_t kFirstWave = 4096;

// Runs the `open` searches, `count` in all, on the points whose place in their cloud is in `wave`.
template <class R, class RegionOf>
void search_wave(const HitSearch& job, const RegionOf& region, const OpenSearches& open,
                 int64_t count, Range wave, const Context& context) {
  using Searches = BatchedSearch<R, decltype(region(0))>;
  const int64_t clouds = job.points.count();
  const auto part = [&](int64_t cloud) {
    const Range rows = job.points.rows(cloud);
    return Part{{rows.begin + std::min(wave.begin, rows.size()),
                 rows.begin + std::min(wave.end, rows.size())},
                std::ssize(open.of(cloud))};
  };
  const Forest<R> forest(clouds, part, kFirstWave, context,
                         [&](Bvh<R>& tree, int64_t cloud, Range rows, std::byte* workspace) {
                           const std::span own = open.of(cloud);
                           build_for_searches(
                               tree, job.points.table(), rows, own.size(),
                               [&](int64_t i) { return region(own[i]); }, workspace);
                         });

  int64_t work = count * (256 + job.slots), longest = 0;
  for (int64_t cloud = 0; cloud < clouds; ++cloud) {
    const auto [rows, searches] = part(cloud);
    if (searches < kSearchesToSort) work += searches * rows.size() / kFanout;
    longest = std::max(longest, rows.size());
  }
  const Team team(context, work);
  const int64_t together =
      std::clamp<int64_t>(count / team.tasks_wanted(), 1, Searches::kMaxSearches);
  const RaggedPieces groups(
      clouds, [&](int64_t cloud) { return Pieces{std::ssize(open.of(cloud)), together}; });
  const Scratch<int32_t> workspace(
      context, std::min<int64_t>(team.size(), groups.count()),
      Searches::workspace_size(together, std::min(job.slots, longest)));
  team.for_each(groups.count(), [&](int64_t task, int thread) {
    if (longest > 16 * kFirstWave) team.checkpoint();  // a search may test every leaf
    const auto [cloud, group] = groups[task];
    const int64_t row_to_index = job.points.first_index(cloud) - job.points.rows(cloud).begin;
    for (const auto& tree : forest.of(cloud)) {
      search_tree(tree.bvh, tree.first_row + row_to_index,
                  open.of(cloud).subspan(group.begin, group.size()), region, job,
                  workspace.row(thread));
    }
  });
}

// Fills `counts`, and the first that many of each region's `indices`.
template <template <class> class Region, class R, class Option>
void find_first_hits(const HitSearch& job, Option option, const Context& context) {
  constexpr size_t kFields = Region<R>::kFields;
  const auto region = [&](int64_t row) {
    return Region<R>(read_row<R, kFields>(job.regions.table(), 0, row), option);
  };
  const int64_t regions = job.regions.total();
  std::fill_n(job.counts, regions, 0);
  const Scratch<int64_t> originals = find_originals<R, kFields>(job.regions, context);
  const OpenSearches open(job, originals.data(), context);
  constexpr int64_t kLongestWave = BatchedSearch<R, Region<R>>::kMaxPoints;
  for (Range wave{0, kFirstWave};;
       wave = {wave.end, std::min(4 * wave.end, wave.end + kLongestWave)}) {
    const int64_t count = open.close_finished(wave.begin);
    if (count == 0) break;
    search_wave<R>(job, region, open, count, wave, context);
  }
  Team(context, regions).for_each(regions, [&](int64_t row, int /*thread*/) {
    const int64_t original = originals[row];
    if (original == row) return;
    job.counts[row] = job.counts[original];
    std::copy_n(job.indices + original * job.slots, job.counts[row], job.indices + row * job.slots);
  });
}

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
