// Searches one BVH for the lowest point ids inside each of several regions at once.
//
// A single traversal is a chain of dependent loads and branches. Here the searches share a queue of
// nodes, a level at a time, so the processor overlaps their tests.
#if defined(VOXOPS_BVH_BATCHED_SEARCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_BATCHED_SEARCH_INL_H
#undef VOXOPS_BVH_BATCHED_SEARCH_INL_H
#else
#define VOXOPS_BVH_BATCHED_SEARCH_INL_H
#endif

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "cpu/counted_work.h"
#include "geometry/bvh/node-inl.h"
#include "geometry/bvh/partial_sort-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

template <class R, class Region>
class BatchedSearch {
 public:
  static constexpr int kMaxSearches = kFanout;
  static constexpr int64_t kMaxPoints = int64_t{1} << 30;  // so that a `Visit` fits int32

  // The int32s of `workspace` for so many searches, if none wants more than `wanted` points.
  static int64_t workspace_size(int64_t searches, int64_t wanted) {
    return (searches + 1) * buffer_size(wanted);
  }

  BatchedSearch(const Bvh<R>& tree, int64_t wanted, int32_t* workspace)
      : tree_(tree), buffer_size_(buffer_size(wanted)), scratch_(workspace) {}

  // `hits` is not empty.
  void add(const Region& region, std::span<int64_t> hits) {
    const int64_t wanted = std::min(std::ssize(hits), tree_.points());
    searches_[count_] = {.region = region,
                         .limit = holds_no_point(region) ? 0 : static_cast<int32_t>(tree_.points()),
                         .found = {scratch_ + (count_ + 1) * buffer_size_, 0},
                         .enough = tree_.sorted() ? 2 * wanted + kSlack : wanted,
                         .hits = hits.first(wanted)};
    ++count_;
  }

  void run() {
    std::array<Visit, kMaxSearches> roots;
    std::iota(roots.begin(), roots.end(), 0);
    open_nodes(tree_.top(), std::span(roots).first(count_));
    count_work(steps_);
  }

  // Writes a search's point ids, ascending, to the start of its `hits`, and returns that part.
  std::span<int64_t> finish(int search) { return write_hits(searches_[search]); }

 private:
  // node * kMaxSearches + search, where the node may be a leaf.
  using Visit = int32_t;

  static constexpr int64_t kQueued = 64;
  static constexpr int64_t kSlack = 192;

  struct Search {
    Region region;
    int32_t limit;  // ids from this one on cannot be among the lowest
    std::span<int32_t> found;
    int64_t enough;  // with this many found, keep the lowest and tighten `limit`
    std::span<int64_t> hits;
  };

  static int64_t buffer_size(int64_t wanted) {
    return 2 * wanted + kSlack + kFanout + kRankSortSize;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
  void open_nodes(int level, std::span<const Visit> visits) {
    const BvhNode<R>* nodes = &tree_.node(level, 0);
    steps_ += std::ssize(visits);
    for (auto visit = visits.begin(); visit != visits.end();) {
      std::array<Visit, kQueued + kFanout> children;
      size_t count = 0;
      for (; visit != visits.end() && count < kQueued; ++visit) {
        const int32_t own = *visit & (kMaxSearches - 1);
        const Search& search = searches_[own];
        const BvhNode<R>& node = nodes[*visit >> kFanoutBits];
        const Visit first = (*visit - own) * kMaxSearches + own;
        count += compress_store(
            bits_touching(node, search.region) & bits_below(node.min_id.data(), search.limit),
            [first](auto d, int64_t i)
                HWY_ATTR { return hn::ShiftLeft<kFanoutBits>(hn::Iota(d, i)) + hn::Set(d, first); },
            &children[count]);
      }
      const auto queue = std::span(children).first(count);
      level == 0 ? open_leaves(queue) : open_nodes(level - 1, queue);
    }
  }

  void open_leaves(std::span<const Visit> visits) {
    const Bvh<R> tree = tree_;  // so that the stores cannot alias it
    steps_ += std::ssize(visits);
    for (const Visit visit : visits) {
      Search& search = searches_[visit & (kMaxSearches - 1)];
      const int64_t leaf = visit >> kFanoutBits;
      const int32_t* ids = tree.ids() + leaf * kFanout;
      const std::span found = search.found;
      const int added = compress_store(
          bits_inside(tree, leaf, search.region) & bits_below(ids, search.limit),
          [ids](auto d, int64_t i) HWY_ATTR { return hn::Load(d, ids + i); },
          found.data() + found.size());
      search.found = {found.data(), found.size() + added};
      if (std::ssize(search.found) >= search.enough && added > 0) [[unlikely]] {
        keep_smallest(search);
      }
    }
  }

  void keep_smallest(Search& search) const {
    const std::span smallest = write_hits(search);
    search.found = search.found.first(smallest.size());
    std::ranges::copy(smallest, search.found.begin());
    search.limit = search.found.back() + 1;
  }

  std::span<int64_t> write_hits(const Search& search) const {
    const std::span smallest = search.hits.first(std::min(search.hits.size(), search.found.size()));
    if (tree_.sorted()) {
      sort_smallest(search.found, {0, search.limit}, scratch_, smallest);
    } else {
      std::ranges::copy(search.found.first(smallest.size()), smallest.begin());
    }
    return smallest;
  }

  const Bvh<R>& tree_;
  int64_t buffer_size_;
  int32_t* scratch_;  // for sorting; each search's buffer follows
  int count_ = 0;
  int64_t steps_ = 0;
  std::array<Search, kMaxSearches> searches_;
};

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
