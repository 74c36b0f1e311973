// Finds the first points, by index, inside a region.
//
// Each piece of a cloud is up to three times as long as those before it, and has its own tree. A
// search stops after the piece that fills it, so a crowded region costs no more than a sparse one.
#if defined(VOXOPS_GEOMETRY_FIRST_HITS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_FIRST_HITS_INL_H
#undef VOXOPS_GEOMETRY_FIRST_HITS_INL_H
#else
#define VOXOPS_GEOMETRY_FIRST_HITS_INL_H
#endif

#include <algorithm>
#include <span>
#include <vector>

#include "geometry/fan-inl.h"
#include "geometry/forest.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

template <class R>
class FirstHits {
 public:
  // For `searches` in each cloud, each in `region(batch, search)` and of up to `slots` hits, by the
  // members of `team`.
  template <class RegionOf>
  FirstHits(const ConstTable& points, int64_t searches, const RegionOf& region, int64_t slots,
            const Team& team, const Context& context)
      : forest_(points, growing_pieces(points.rows()), searches, context,
                [&](PointTree<R>& tree, int64_t batch, Range rows, std::byte* room) {
                  const auto own = [&](int64_t search) { return region(batch, search); };
                  build_for(tree, points, batch, rows, searches, own, room);
                }),
        capacity_(2 * std::min(slots, points.rows()) + kSortedByRank),
        found_(context, team.size(), capacity_ + 2 * kFan) {}

  // Fills the start of `hits`, and returns how many it found.
  template <class Region>
  int64_t find(int64_t batch, const Region region, std::span<int64_t> hits, int member) const {
    if (is_nowhere(region)) return 0;
    int32_t* found = found_.row(member);
    size_t count = 0;
    for (size_t piece = 0; piece < forest_.pieces().size() && count < hits.size(); ++piece) {
      const auto wanted = static_cast<int64_t>(hits.size() - count);
      const PointTree<R>& tree = forest_.tree(batch, piece);
      const int64_t size = collect(tree, region, wanted, found);
      write_least({found, found + size}, !tree.sorted(), forest_.pieces()[piece].begin,
                  hits.subspan(count, std::min(wanted, size)));
      count += std::min(wanted, size);
    }
    return static_cast<int64_t>(count);
  }

 private:
  using D = FanTag<int32_t>;
  static constexpr int64_t kSortedByRank = 192;

  static std::vector<Range> growing_pieces(int64_t points) {
    const int64_t longest = std::clamp<int64_t>(points / 8, 1 << 14, 1 << 30);  // to share the work
    std::vector<Range> pieces;
    for (int64_t begin = 0; begin < points; begin = pieces.back().end) {
      pieces.push_back(
          {begin, std::min(begin + std::clamp<int64_t>(3 * begin, 1024, longest), points)});
    }
    return pieces;
  }

  // The numbers of at least the first `wanted` points inside, in any order.
  template <class Region>
  HWY_INLINE int64_t collect(const PointTree<R>& tree, const Region& region, int64_t wanted,
                             int32_t* found) const {
    int64_t count = 0;
    int32_t limit = kNoPoint;  // no later point is needed
    const int64_t enough = tree.sorted() ? capacity_ : wanted;
    tree.search(
        [&](int level, int64_t index) HWY_ATTR {
          const TreeNode<R>& node = tree.node(level, index);
          return bits_touching(node, region) & bits_below(node.first.data(), limit);
        },
        [&](int64_t leaf) HWY_ATTR {
          const uint32_t inside = bits_inside(tree, leaf, region);
          if (inside == 0) return true;
          const int32_t* numbers = tree.numbers() + leaf * kFan;
          count += append(numbers, inside & bits_below(numbers, limit), found + count);
          if (count < enough) return true;
          if (!tree.sorted()) return false;
          std::nth_element(found, found + wanted, found + count);
          limit = found[count = wanted];
          return true;
        });
    return count;
  }

  static HWY_INLINE int append(const int32_t* numbers, uint32_t bits, int32_t* to) {
    const D d;
    for (int64_t i = 0; i < kFan; i += kLanes<D>) {
      const uint64_t own = bits >> i & ((1U << kLanes<D>)-1);
      const auto mask = hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&own));
      hn::StoreU(hn::Compress(hn::Load(d, numbers + i), mask), d,
                 to + std::popcount(bits & ((1U << i) - 1)));
    }
    return std::popcount(bits);
  }

  // Fills `hits` with the least of `found`, ascending, plus `offset`.
  static void write_least(std::span<int32_t> found, bool ascending, int64_t offset,
                          std::span<int64_t> hits) {
    const int64_t count = std::ssize(hits);
    const int32_t* ordered = found.data();
    std::array<int32_t, kSortedByRank + kFan> ranked;
    if (!ascending && std::ssize(found) <= kSortedByRank) {
      sort_by_rank(found, ranked.data());
      ordered = ranked.data();
    } else if (!ascending) {
      std::ranges::nth_element(found, found.begin() + count);
      std::sort(found.begin(), found.begin() + count);
    }
    for (int64_t i = 0; i < count; ++i) hits[i] = offset + ordered[i];
  }

  // Counting what is less than each takes more steps than sorting, but no branches.
  static HWY_INLINE void sort_by_rank(std::span<int32_t> values, int32_t* sorted) {
    const D d;
    hn::StoreU(hn::Set(d, kNoPoint), d, values.data() + values.size());
    for (size_t i = 0; i < values.size(); i += kLanes<D>) {
      const int32_t* own_values = &values[i];  // may run on into the padding
      const auto own = hn::Load(d, own_values);
      auto rank = hn::Zero(d);
      for (const int32_t other : values) {
        rank = rank - hn::BroadcastSignBit(hn::Set(d, other) - own);
      }
      std::array<int32_t, kLanes<D>> ranks;
      hn::StoreU(rank, d, ranks.data());
      for (int64_t lane = 0; lane < kLanes<D>; ++lane) {
        sorted[ranks[lane]] = own_values[lane];
      }
    }
  }

  Forest<R> forest_;
  int64_t capacity_;
  Scratch<int32_t> found_;
};

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
