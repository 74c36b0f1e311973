// Finds the first points, by index, inside each region.
//
// A cloud is searched in waves of ids, each three times as long as all before it. A search that is
// full skips the later waves, so a dense region costs no more than a sparse one.
#if defined(VOXOPS_BVH_FIRST_HITS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_FIRST_HITS_INL_H
#undef VOXOPS_BVH_FIRST_HITS_INL_H
#else
#define VOXOPS_BVH_FIRST_HITS_INL_H
#endif

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "geometry/bvh/batched_search-inl.h"
#include "geometry/bvh/forest.h"
#include "geometry/bvh/node-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

// `hits` is (batches, searches, slots), and `counts` says how many of each search's are filled.
struct Hits {
  int64_t* hits;
  int64_t* counts;
  int64_t searches;
  int64_t slots;
};

// The searches of each cloud that are not yet full, as indices across the whole batch.
class OpenSearches {
 public:
  OpenSearches(int64_t batches, const Hits& to, const Context& context)
      : batches_(batches), to_(to), all_(context, batches * to.searches), sizes_(context, batches) {
    std::iota(all_.data(), all_.data() + batches * to.searches, 0);
    std::fill_n(sizes_.data(), batches, to.searches);
  }

  std::span<int64_t> of(int64_t batch) const {
    return {all_.data() + batch * to_.searches, static_cast<size_t>(sizes_[batch])};
  }

  // Returns the largest count of open searches in any cloud.
  int64_t drop_full() const {
    const auto is_full = [this](int64_t search) { return to_.counts[search] == to_.slots; };
    for (int64_t batch = 0; batch < batches_; ++batch) {
      sizes_[batch] -= std::ssize(std::ranges::remove_if(of(batch), is_full));
    }
    return *std::max_element(sizes_.data(), sizes_.data() + batches_);
  }

 private:
  int64_t batches_;
  Hits to_;
  Scratch<int64_t> all_;
  Scratch<int64_t> sizes_;
};

// Runs some searches of a cloud on the BVH of its `rows`, and appends what they find.
template <class R, class RegionOf>
void search_piece(const Bvh<R>& tree, Range rows, std::span<const int64_t> searches,
                  const RegionOf& region, const Hits& to, int32_t* workspace) {
  using Searches = BatchedSearch<R, decltype(region(0))>;
  Searches batched(tree, std::min(to.slots, tree.points()), workspace);
  std::array<int64_t, Searches::kMaxSearches> added;
  int count = 0;
  for (const int64_t search : searches) {
    if (to.counts[search] == to.slots) continue;
    added[count++] = search;
    batched.add(region(search),
                std::span(to.hits + search * to.slots, to.slots).subspan(to.counts[search]));
  }
  batched.run();
  for (int i = 0; i < count; ++i) {
    const std::span hits = batched.finish(i);
    for (int64_t& hit : hits) hit += rows.begin;
    to.counts[added[i]] += std::ssize(hits);
  }
}

// `region(search)` takes an index across the whole batch, which is not empty.
template <class R, class RegionOf>
void find_first_hits(const ConstTable& points, const RegionOf& region, const Hits& to,
                     const Context& context) {
  using Searches = BatchedSearch<R, decltype(region(0))>;
  constexpr int64_t kFirstWave = 4096;
  const int64_t batches = points.batches();
  std::fill_n(to.counts, batches * to.searches, 0);
  const OpenSearches open(batches, to, context);
  for (Range wave{0, std::min(kFirstWave, points.rows())}; wave.size() > 0;
       wave = {wave.end,
               std::min({4 * wave.end, wave.end + Searches::kMaxPoints, points.rows()})}) {
    const int64_t most = open.drop_full();
    if (most == 0) return;
    const auto build = [&](Bvh<R>& tree, int64_t batch, Range rows, std::byte* workspace) {
      const std::span own = open.of(batch);
      const auto own_region = [&](int64_t i) { return region(own[i]); };
      if (!own.empty()) {
        build_for_searches(tree, points, batch, rows, own.size(), own_region, workspace);
      }
    };
    const Forest<R> forest(points, wave, kFirstWave, most, context, build);

    const int64_t unpruned = most < kSearchesToSort ? wave.size() / kFanout : 0;
    const Team team(context, batches * most * (256 + to.slots + unpruned));
    const Pieces groups{
        most, std::clamp<int64_t>(batches * most / team.tasks_wanted(), 1, Searches::kMaxSearches)};
    const Scratch<int32_t> workspace(
        context, std::min<int64_t>(team.size(), batches * groups.count()),
        Searches::workspace_size(groups.step, std::min(to.slots, wave.size())));
    team.for_each(batches * groups.count(), [&](int64_t task, int thread) {
      const int64_t batch = task / groups.count(), first = groups[task % groups.count()].begin;
      const std::span own = open.of(batch);
      if (first >= std::ssize(own)) return;
      const auto group = own.subspan(first, std::min(groups.step, std::ssize(own) - first));
      for (int64_t piece = 0; piece < forest.pieces(); ++piece) {
        search_piece(forest.tree(batch, piece), forest.rows(piece), group, region, to,
                     workspace.row(thread));
      }
    });
  }
}

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
