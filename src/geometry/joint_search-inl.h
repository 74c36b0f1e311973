// Searches one tree for the first points inside each of several regions.
//
// One search alone waits for each test before it knows the next. Together they queue their tests,
// a level at a time, and the processor overlaps them.
#if defined(VOXOPS_GEOMETRY_JOINT_SEARCH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_JOINT_SEARCH_INL_H
#undef VOXOPS_GEOMETRY_JOINT_SEARCH_INL_H
#else
#define VOXOPS_GEOMETRY_JOINT_SEARCH_INL_H
#endif

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "geometry/fan-inl.h"
#include "geometry/least_first-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

template <class R, class Region>
class JointSearch {
 public:
  static constexpr int kMost = kFan;
  static constexpr int64_t kMostPoints = int64_t{1} << 30;  // in the tree, for a `Visit` to fit

  // How much `room` so many searches need, if none wants more than `wanted` points.
  static int64_t room_for(int64_t searches, int64_t wanted) {
    return (searches + 1) * list_for(wanted);
  }

  JointSearch(const PointTree<R>& tree, int64_t wanted, int32_t* room)
      : tree_(tree), list_(list_for(wanted)), spare_(room) {}

  // `hits` is not empty.
  void add(const Region& region, std::span<int64_t> hits) {
    const int64_t wanted = std::min(std::ssize(hits), tree_.points());
    searches_[count_] = {.region = region,
                         .limit = is_nowhere(region) ? 0 : static_cast<int32_t>(tree_.points()),
                         .found = {spare_ + (count_ + 1) * list_, 0},
                         .enough = tree_.sorted() ? 2 * wanted + kSlack : wanted,
                         .hits = hits.first(wanted)};
    ++count_;
  }

  void run() {
    std::array<Visit, kMost> roots;
    std::iota(roots.begin(), roots.end(), 0);
    open_nodes(tree_.top(), std::span(roots).first(count_));
  }

  // The start of a search's `hits`, which this fills with the numbers of its points, ascending.
  std::span<int64_t> finish(int search) { return write_hits(searches_[search]); }

 private:
  // A node or a leaf, times kMost, plus the search that has come to it.
  using Visit = int32_t;

  static constexpr int64_t kQueued = 64;
  static constexpr int64_t kSlack = 192;

  struct Search {
    Region region;
    int32_t limit;  // no point from this one on is needed
    std::span<int32_t> found;
    int64_t enough;  // to bring the limit down
    std::span<int64_t> hits;
  };

  static int64_t list_for(int64_t wanted) { return 2 * wanted + kSlack + kFan + kRanked; }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
  void open_nodes(int level, std::span<const Visit> visits) {
    const TreeNode<R>* nodes = &tree_.node(level, 0);
    for (auto visit = visits.begin(); visit != visits.end();) {
      std::array<Visit, kQueued + kFan> children;
      size_t count = 0;
      for (; visit != visits.end() && count < kQueued; ++visit) {
        const int32_t own = *visit & (kMost - 1);
        const Search& search = searches_[own];
        const TreeNode<R>& node = nodes[*visit >> kFanBits];
        const Visit first = (*visit - own) * kMost + own;
        count += append(
            bits_touching(node, search.region) & bits_below(node.first.data(), search.limit),
            [first](auto d, int64_t i)
                HWY_ATTR { return hn::ShiftLeft<kFanBits>(hn::Iota(d, i)) + hn::Set(d, first); },
            &children[count]);
      }
      const auto queue = std::span(children).first(count);
      level == 0 ? open_leaves(queue) : open_nodes(level - 1, queue);
    }
  }

  void open_leaves(std::span<const Visit> visits) {
    const PointTree<R> tree = tree_;  // so that the stores cannot alias it
    for (const Visit visit : visits) {
      Search& search = searches_[visit & (kMost - 1)];
      const int64_t leaf = visit >> kFanBits;
      const int32_t* numbers = tree.numbers() + leaf * kFan;
      const std::span found = search.found;
      const int added = append(
          bits_inside(tree, leaf, search.region) & bits_below(numbers, search.limit),
          [numbers](auto d, int64_t i) HWY_ATTR { return hn::Load(d, numbers + i); },
          found.data() + found.size());
      search.found = {found.data(), found.size() + added};
      if (std::ssize(search.found) >= search.enough && added > 0) [[unlikely]] {
        keep_least(search);
      }
    }
  }

  void keep_least(Search& search) const {
    const std::span least = write_hits(search);
    search.found = search.found.first(least.size());
    std::ranges::copy(least, search.found.begin());
    search.limit = search.found.back() + 1;
  }

  std::span<int64_t> write_hits(const Search& search) const {
    const std::span least = search.hits.first(std::min(search.hits.size(), search.found.size()));
    if (tree_.sorted()) {
      sort_least(search.found, {0, search.limit}, spare_, least);
    } else {
      std::ranges::copy(search.found.first(least.size()), least.begin());
    }
    return least;
  }

  const PointTree<R>& tree_;
  int64_t list_;
  int32_t* spare_;  // the searches' own lists follow
  int count_ = 0;
  std::array<Search, kMost> searches_;
};

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
