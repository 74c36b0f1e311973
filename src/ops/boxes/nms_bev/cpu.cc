// Greedy NMS in rounds of boxes, best first. In parallel, each box of a round searches a BVH for
// the better boxes that would suppress it, among those already kept or in the same round. One
// thread then resolves the round in order.
#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <cmath>
#include <span>

#include "cpu/counted_work.h"
#include "cpu/isa.h"
#include "cpu/team.h"
#include "geometry/bvh/active_mask.h"
#include "ops/boxes/nms_bev/footprints.h"
#include "ops/boxes/nms_bev/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/boxes/nms_bev/cpu.cc"
#include <hwy/foreach_target.h>

#include "ops/boxes/nms_bev/candidates-inl.h"
#include "ops/boxes/nms_bev/shape_bounds-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE {
namespace {

constexpr int64_t kFirstRound = 16, kRound = 256;  // rounds double from one to the other
constexpr auto kIou = OverlapMeasure::kOverUnion;
constexpr int64_t kAtOnce = kLanes<Doubles>;
static_assert(Prisms::kPadding % kFanout == 0);

// Most searches end quickly by place alone. One tests shapes too after this many steps, and before
// it descends into more than this many nodes.
constexpr int64_t kQuickSteps = 12;
constexpr int kFewChildren = 4;

// An IoU that is surely exceeded by any box that suppresses this one. The margin is for rounding,
// which grows as boxes get thin, and is unbounded if their areas underflow.
double least_iou(const Job& job, const Footprint& box) {
  if (box[kHalfLength] * box[kHalfWidth] < 0x1p-900) return 0;
  const double threshold = job.rounded(job.threshold);
  const double margin = 0x1p-10 * (1 - threshold) + 0x1p-44 * (box[kHalfLength] / box[kHalfWidth]);
  return margin < 1 ? threshold * (1 - margin) : 0;
}

// The children of a node, or with a level of -1 the slots of a leaf, that meet `slots`. Some must.
uint32_t bits_meeting(Range slots, int level, int64_t index) {
  const int shift = kFanoutBits * (level + 1);
  const int64_t first = std::max<int64_t>((slots.begin >> shift) - index * kFanout, 0);
  const int64_t last = std::min(((slots.end - 1) >> shift) - index * kFanout, kFanout - 1);
  return (2U << last) - (1U << first);
}

// A leaf's boxes whose centres may be in a region.
uint32_t bits_centred_in(const Bvh<double>& tree, int64_t leaf, const Box<double>& region) {
  return node_bits<double>([&](auto d, int64_t i) HWY_ATTR {
    const Triple<decltype(d)> centres{hn::Load(d, tree.coordinates(0) + leaf * kFanout + i),
                                      hn::Load(d, tree.coordinates(1) + leaf * kFanout + i),
                                      hn::Zero(d)};
    return may_touch(d, region, {centres, centres});
  });
}

// The boxes in a BVH of their centres, with the arrays beside it. Those are indexed by slot.
struct BoxIndex {
  BoxIndex(const Job& job, const Keyed* ranking, const Context& context)
      : count(job.boxes.rows()),
        by_centres(job.threshold >= 1.0 / 3),
        footprints(arrange_footprints(job, ranking, context)),
        storage(context, Bvh<double>::bytes(count)),
        tree(storage.data(), count),
        shapes(tree, {footprints.data(), footprints.data() + count}, context),
        prisms(count, context),
        ranks(context, tree.slots()) {
    const Scratch<double> centres(context, 3 * count), half_sides(context, by_centres ? 0 : count);
    Team(context, 16 * count).for_each(count, [&](int64_t slot, int /*thread*/) {
      const Footprint& box = footprints[slot];
      prisms.set(slot, box.prism());
      ranks[slot] = box.rank();
      std::ranges::copy(std::array{box[kX], box[kY], 0.0}, &centres[3 * slot]);
      if (by_centres) return;
      half_sides[slot] = std::ranges::max(box.half_extents()) +
                         0x1p-52 * std::max(std::abs(box[kX]), std::abs(box[kY]));
    });
    std::fill(&ranks[count], &ranks[tree.slots()], kNoPoint);
    tree.build(unbatched(ConstView(centres.data(), DType::kFloat64, {count, 3})), {0, count},
               nullptr, half_sides.data());
  }

  // What the bounds of a box must touch, if its IoU with `box` is above `iou`.
  Box<double> region(const Footprint& box, double iou) const {
    const double scale = by_centres ? 2 * (1 - iou) / iou : 2;
    const auto [x, y] = box.half_extents();
    return {{box[kX], box[kY], 0, scale * x, scale * y, 0, 0}, BoxOrigin::kCenter};
  }

  int64_t count;
  // Whether the tree bounds only the centres, or else a square round each box. Unless the threshold
  // is low, a suppressor's centre is close, whatever its size (see `ShapeBounds`).
  bool by_centres;
  Scratch<Footprint> footprints;
  Scratch<std::byte> storage;
  Bvh<double> tree;
  ShapeBounds shapes;
  Prisms prisms;
  Scratch<int32_t> ranks;
};

struct Suppressors {
  bool kept = false;              // whether one was kept in an earlier round
  std::bitset<kRound> undecided;  // by rank within the round
};

// One box's search for the better, active boxes that may suppress it.
class Search {
 public:
  Search(const Job& job, const BoxIndex& boxes, const ActiveMask& active, const Footprint& box)
      : boxes_(boxes),
        active_(active),
        box_(box),
        least_(least_iou(job, box)),
        region_(boxes.region(box, least_)) {}

  int64_t steps() const { return steps_; }

  HWY_INLINE uint32_t children(int level, int64_t index) {
    const uint32_t labelled = bits_meeting(box_.label_slots(), level, index);
    uint32_t near = labelled & active_.children(level, index);
    if (near == 0 || (level > 0 && std::has_single_bit(labelled))) return near;
    near &= bits_touching(boxes_.tree.node(level, index), region_);
    if (level > 0) near &= boxes_.shapes.bits_of_like_area(level, index, box_, least_);
    const int64_t few = ++steps_ > kQuickSteps ? 0 : level > 0 ? kFewChildren : kFanout;
    if (std::popcount(near) <= few) return near;
    ++steps_;
    return near & boxes_.shapes.bits_alike(level, index, box_, least_);
  }

  // `own` is the box's prism.
  HWY_INLINE uint32_t candidates(int64_t leaf, const PrismLanes& own) {
    ++steps_;
    uint32_t better = active_.points(leaf) & bits_meeting(box_.label_slots(), -1, leaf) &
                      bits_below(&boxes_.ranks[leaf * kFanout], box_.rank());
    if (better != 0 && boxes_.by_centres) better &= bits_centred_in(boxes_.tree, leaf, region_);
    const Doubles d;
    uint32_t close = 0;
    for (int64_t i = 0; better >> i != 0; i += kAtOnce) {
      if ((better >> i) % (1U << kAtOnce) == 0) continue;
      const PrismLanes others = boxes_.prisms.from(leaf * kFanout + i);
      const Overlap<Doubles> overlap(others, own);
      const auto bound = overlap.measure_of(kIou, overlap.area_bound());
      close |= hn::BitsFromMask(d, hn::Gt(bound, hn::Set(d, least_))) << i;
    }
    return better & close;
  }

 private:
  const BoxIndex& boxes_;
  const ActiveMask& active_;
  const Footprint& box_;
  double least_;
  Box<double> region_;
  int64_t steps_ = 0;
};

Suppressors find_suppressors(const Job& job, const BoxIndex& boxes, const ActiveMask& active,
                             Range round, int64_t slot) {
  const Footprint& box = boxes.footprints[slot];
  Suppressors suppressors;
  if (!box.is_solid() || box.label_slots().size() == 1) return suppressors;

  const PrismLanes own = broadcast(box.prism());
  const auto judge = [&](const PrismLanes& others, std::span<const int64_t> slots) HWY_ATTR {
    const auto ious = lanes_of(Overlap<Doubles>(others, own).measure(kIou));
    for (size_t i = 0; i < slots.size(); ++i) {
      if (!job.exceeds_threshold(ious[i])) continue;
      const int32_t better = boxes.ranks[slots[i]];
      if (better < round.begin) {
        suppressors.kept = true;
      } else {
        suppressors.undecided.set(better - round.begin);
      }
    }
  };
  CandidateQueue close(boxes.prisms, judge);
  Search search(job, boxes, active, box);
  boxes.tree.search([&](int level, int64_t index)
                        HWY_ATTR { return search.children(level, index); },
                    [&](int64_t leaf) HWY_ATTR {
                      close.add(leaf * kFanout, search.candidates(leaf, own));
                      return !suppressors.kept;
                    });
  close.finish();
  count_work(search.steps());
  return suppressors;
}

// Returns which of the round's boxes are kept, and makes those active. In a crowd, the boxes first
// search among the kept alone, so that the many that go are never compared with each other.
std::bitset<kRound> resolve_round(const Job& job, const BoxIndex& boxes, ActiveMask& active,
                                  Range round, const int64_t* slots, bool crowded,
                                  const Context& context) {
  std::array<Suppressors, kRound> suppressors;
  const auto search = [&] {
    Team(context, 512 * round.size()).for_each(round.size(), [&](int64_t i, int /*thread*/) {
      if (!suppressors[i].kept) {
        suppressors[i] = find_suppressors(job, boxes, active, round, slots[i]);
      }
    });
  };
  if (crowded) search();
  std::bitset<kRound> activated, kept;
  for (int64_t i = 0; i < round.size(); ++i) {
    activated[i] = !suppressors[i].kept && boxes.footprints[slots[i]].is_solid();
    if (activated[i]) active.flip(slots[i]);
  }
  search();
  for (int64_t i = 0; i < round.size(); ++i) {
    kept[i] = !suppressors[i].kept && (suppressors[i].undecided & kept).none();
    if (activated[i] && !kept[i]) active.flip(slots[i]);
  }
  return kept;
}

// Sets `is_kept` for each box, by index.
void suppress(const Job& job, const Keyed* by_score, bool* is_kept, const Context& context) {
  const Scratch<Keyed> ranking = rank_boxes(job.labels, by_score, context);
  const BoxIndex boxes(job, ranking.data(), context);
  const Scratch<int64_t> slot_of(context, boxes.count);
  for (int64_t slot = 0; slot < boxes.count; ++slot) slot_of[boxes.ranks[slot]] = slot;

  const Scratch<uint16_t> words(context, ActiveMask::words(boxes.tree));
  ActiveMask active(boxes.tree, words.data());
  bool crowded = false;
  for (Range round{0, 0}; round.end < boxes.count;) {
    round = {round.end,
             std::min(round.end + std::clamp(round.end, kFirstRound, kRound), boxes.count)};
    const auto kept =
        resolve_round(job, boxes, active, round, &slot_of[round.begin], crowded, context);
    for (int64_t i = 0; i < round.size(); ++i) {
      is_kept[ranking[round.begin + i].value] = kept[i];
    }
    crowded = 2 * static_cast<int64_t>(kept.count()) < round.size();
  }
}

}  // namespace
}  // namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::boxes::nms_bev {

void suppress_on_cpu(const Job& job, const Context& context) {
  const int64_t count = job.boxes.rows();
  const Scratch<Keyed> by_score = sort_by_score(job.scores, context);
  const Scratch<bool> is_kept(context, count);
  std::fill_n(is_kept.data(), count, true);
  if (!job.keeps_all()) VOXOPS_DISPATCH(suppress)(job, by_score.data(), is_kept.data(), context);
  *job.count = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (is_kept[by_score[i].value]) job.kept[(*job.count)++] = by_score[i].value;
  }
}

}  // namespace voxops::ops::boxes::nms_bev
#endif
