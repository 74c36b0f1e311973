// Greedy NMS in rounds of boxes, best first. In parallel, each box of a round searches a BVH for
// the better boxes that would suppress it, among those already kept or in the same round. One
// thread then resolves the round in order.
#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>

#include "cpu/dense_planes.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "geometry/bvh/active_mask.h"
#include "ops/boxes/nms_bev/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/boxes/nms_bev/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/boxes/prisms-inl.h"
#include "geometry/bvh/node-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE {
namespace {

using namespace geometry::bvh::HWY_NAMESPACE;

constexpr int64_t kRound = 256;
static_assert(Prisms::kPadding % kFanout == 0);

// The index of the box of each rank.
Scratch<int64_t> rank_by_score(const ConstTable& scores, const Context& context) {
  const int64_t count = scores.rows();
  const Scratch<std::array<uint64_t, 2>> keys(context, count);
  with_real_type(scores.dtype(), [&]<class R>(R) {
    const DensePlanes<R> values(scores, false, context);
    for (int64_t i = 0; i < count; ++i) {
      keys[i] = {rank_key(values.data()[i]), static_cast<uint64_t>(i)};
    }
  });
  std::sort(keys.data(), keys.data() + count);
  Scratch<int64_t> order(context, count);
  for (int64_t rank = 0; rank < count; ++rank) order[rank] = static_cast<int64_t>(keys[rank][1]);
  return order;
}

// The boxes in a BVH of their centres. A box's id is its rank by score.
class RankedBoxes {
 public:
  RankedBoxes(const Job& job, const int64_t* order, const Context& context)
      : count_(job.boxes.rows()),
        storage_(context, Bvh<double>::bytes(count_)),
        tree_(storage_.data(), count_),
        half_extents_(context, count_),
        prisms_(build(job, order, context)) {}

  const Bvh<double>& tree() const { return tree_; }
  const Prisms& prisms() const { return prisms_; }  // by slot

  // The square that a suppressor's bounding square must touch. Above an IoU of one half it shrinks
  // to a point, as a box that covers more than half of another covers its centre.
  Box<double> query_square(int64_t slot, double threshold) const {
    const double side = threshold > 0.501 ? 0 : 2 * half_extents_[tree_.ids()[slot]];
    return {{tree_.coordinates(0)[slot], tree_.coordinates(1)[slot], 0, side, side, 0, 0},
            BoxOrigin::kCenter};
  }

 private:
  Prisms build(const Job& job, const int64_t* order, const Context& context) {
    const Prisms ranked(
        job.boxes, std::nullopt, [order](int64_t rank) { return order[rank]; }, context);
    const Scratch<double> centres(context, 3 * count_);
    for (int64_t rank = 0; rank < count_; ++rank) {
      const Prism<double> prism = ranked[rank];
      std::ranges::copy(std::array{prism[kX], prism[kY], 0.0}, &centres[3 * rank]);
      half_extents_[rank] = half_extent_of(prism);
    }
    const Scratch<std::byte> buffer(context, Bvh<double>::sort_workspace_bytes(count_, count_));
    tree_.build(unbatched(ConstView(centres.data(), DType::kFloat64, {count_, 3})), 0, {0, count_},
                buffer.data(), half_extents_.data());
    Prisms by_slot(count_, context);
    for (int64_t slot = 0; slot < count_; ++slot) {
      by_slot.set(slot, ranked[tree_.ids()[slot]]);
    }
    return by_slot;
  }

  // Half the side of its axis-aligned bounding square, padded for rounding.
  static double half_extent_of(const Prism<double>& prism) {
    const double cos = std::abs(prism[kCos]), sin = std::abs(prism[kSin]);
    return 1.001 * std::max(prism[kHalfLength] * cos + prism[kHalfWidth] * sin,
                            prism[kHalfLength] * sin + prism[kHalfWidth] * cos);
  }

  int64_t count_;
  Scratch<std::byte> storage_;
  Bvh<double> tree_;
  Scratch<double> half_extents_;  // by rank
  Prisms prisms_;
};

struct Suppressors {
  bool kept = false;              // whether one was kept in an earlier round
  std::bitset<kRound> undecided;  // by rank within the round
};

// The suppressors of the box in `slot`. `labels` are indexed by slot too.
Suppressors find_suppressors(const Job& job, const RankedBoxes& boxes, const ActiveMask& active,
                             const int64_t* labels, int64_t slot) {
  const Bvh<double>& tree = boxes.tree();
  const int32_t rank = tree.ids()[slot];
  const PrismLanes own = boxes.prisms().broadcast(slot);
  const Box<double> square = boxes.query_square(slot, job.threshold);
  Suppressors suppressors;
  if (has_nan(square.origin)) return suppressors;

  constexpr auto kIou = OverlapMeasure::kOverUnion;
  CandidateQueue close(
      boxes.prisms(),
      [&](const PrismLanes& better)
          HWY_ATTR { return Overlap<Doubles>(better, own).measure(kIou); },
      [&](int64_t other, double iou) {
        const int32_t better = tree.ids()[other];
        if (!job.exceeds_threshold(iou)) return;
        if (better / kRound < rank / kRound) suppressors.kept = true;
        suppressors.undecided.set(better % kRound);
      });
  const auto least = hn::Set(Doubles(), job.threshold * 0.999);
  tree.search(
      [&](int level, int64_t index) HWY_ATTR {
        return bits_touching(tree.node(level, index), square) & active.children(level, index);
      },
      [&](int64_t leaf) HWY_ATTR {
        const uint32_t better = active.points(leaf) &
                                bits_below(tree.ids() + leaf * kFanout, rank) &
                                bits_equal(labels + leaf * kFanout, labels[slot]);
        if (better == 0) return true;
        close.add(leaf * kFanout,
                  better & node_bits<double>([&](auto /*d*/, int64_t i) HWY_ATTR {
                    const PrismLanes others = boxes.prisms().from(leaf * kFanout + i);
                    const Overlap<Doubles> overlap(others, own);
                    return hn::Gt(overlap.measure_of(kIou, overlap.area_bound()), least);
                  }));
        return !suppressors.kept;
      });
  close.finish();
  return suppressors;
}

void suppress(const Job& job, const Context& context) {
  const int64_t count = job.boxes.rows();
  const Scratch<int64_t> order = rank_by_score(job.scores, context);
  const RankedBoxes boxes(job, order.data(), context);
  const Scratch<int64_t> labels(context, boxes.tree().slots()), slot_of(context, count);
  const Scratch<int64_t> buffer(context, count);
  const std::span given_labels = indices_as_int64(job.labels, 0, {0, count}, buffer.data());
  const int32_t* ranks = boxes.tree().ids();
  for (int64_t slot = 0; slot < boxes.tree().slots(); ++slot) {
    labels[slot] = slot < count ? given_labels[order[ranks[slot]]] : 0;
  }
  for (int64_t slot = 0; slot < count; ++slot) slot_of[ranks[slot]] = slot;

  const Scratch<uint16_t> words(context, ActiveMask::words(boxes.tree()));
  ActiveMask active(boxes.tree(), words.data());
  std::array<Suppressors, kRound> suppressors;
  *job.count = 0;
  for_each_piece({0, count}, kRound, [&](Range round) {
    for (int64_t rank = round.begin; rank < round.end; ++rank) active.flip(slot_of[rank]);
    Team(context, 512 * round.size()).for_each(round.size(), [&](int64_t i, int /*thread*/) {
      suppressors[i] =
          find_suppressors(job, boxes, active, labels.data(), slot_of[round.begin + i]);
    });
    std::bitset<kRound> kept;
    for (int64_t i = 0; i < round.size(); ++i) {
      kept[i] = !suppressors[i].kept && (suppressors[i].undecided & kept).none();
      if (kept[i]) {
        job.kept[(*job.count)++] = order[round.begin + i];
      } else {
        active.flip(slot_of[round.begin + i]);
      }
    }
  });
}

}  // namespace
}  // namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::boxes::nms_bev {

void suppress_on_cpu(const Job& job, const Context& context) {
  VOXOPS_DISPATCH(suppress)(job, context);
}

}  // namespace voxops::ops::boxes::nms_bev
#endif
