// Boxes come up in rounds, best first. Each looks in a tree for its rivals: the better boxes that
// are kept, or in the same round. Threads share that; one of them then settles the round.
#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>

#include "geometry/live_points.h"
#include "nms_bev/kernels.h"
#include "runtime/isa.h"
#include "runtime/parallel.h"
#include "runtime/planes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nms_bev/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/fan-inl.h"
#include "geometry/prisms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

using suppression::Job;

constexpr int64_t kRound = 256;

// The index of the box of each rank.
Scratch<int64_t> rank_by_score(const ConstTable& scores, const Context& context) {
  const int64_t count = scores.rows();
  const Scratch<std::array<uint64_t, 2>> keys(context, count);
  with_real_type(scores.dtype(), [&]<class R>(R) {
    const Planes<R> values(scores, false, context);
    for (int64_t i = 0; i < count; ++i) {
      keys[i] = {suppression::rank_key(values.data()[i]), static_cast<uint64_t>(i)};
    }
  });
  std::sort(keys.data(), keys.data() + count);
  Scratch<int64_t> order(context, count);
  for (int64_t rank = 0; rank < count; ++rank) order[rank] = static_cast<int64_t>(keys[rank][1]);
  return order;
}

// The boxes in a tree, numbered by rank.
class Field {
 public:
  Field(const Job& job, const int64_t* order, const Context& context)
      : count_(job.boxes.rows()),
        storage_(context, PointTree<double>::bytes(count_)),
        tree_(storage_.data(), count_),
        reach_(context, count_),
        prisms_(plant(job, order, context)) {}

  const PointTree<double>& tree() const { return tree_; }
  const Prisms& prisms() const { return prisms_; }  // by place

  // What a rival's own square must touch. One that covers more than half of a box covers its
  // centre.
  Box<double> square_round(int64_t place, double threshold) const {
    const double side = threshold > 0.501 ? 0 : 2 * reach_[tree_.numbers()[place]];
    return {{tree_.coordinates(0)[place], tree_.coordinates(1)[place], 0, side, side, 0, 0},
            BoxOrigin::kCenter};
  }

 private:
  Prisms plant(const Job& job, const int64_t* order, const Context& context) {
    const Prisms ranked(
        job.boxes, std::nullopt, [order](int64_t rank) { return order[rank]; }, context);
    const Scratch<double> centres(context, 3 * count_);
    for (int64_t rank = 0; rank < count_; ++rank) {
      const Prism<double> prism = ranked[rank];
      std::ranges::copy(std::array{prism[kX], prism[kY], 0.0}, &centres[3 * rank]);
      reach_[rank] = reach_of(prism);
    }
    const Scratch<std::byte> room(context, PointTree<double>::bytes_to_sort(count_, count_));
    tree_.build(unbatched(ConstView(centres.data(), DType::kFloat64, {count_, 3})), 0, {0, count_},
                room.data(), reach_.data());
    Prisms placed(count_, context);
    for (int64_t place = 0; place < count_; ++place) {
      placed.set(place, ranked[tree_.numbers()[place]]);
    }
    return placed;
  }

  // Half the side of the upright square round it, with room for rounding.
  static double reach_of(const Prism<double>& prism) {
    const double cos = std::abs(prism[kCos]), sin = std::abs(prism[kSin]);
    return 1.001 * std::max(prism[kHalfLength] * cos + prism[kHalfWidth] * sin,
                            prism[kHalfLength] * sin + prism[kHalfWidth] * cos);
  }

  int64_t count_;
  Scratch<std::byte> storage_;
  PointTree<double> tree_;
  Scratch<double> reach_;  // by rank
  Prisms prisms_;
};

struct Rivals {
  bool kept = false;              // whether one is kept already
  std::bitset<kRound> undecided;  // by rank within the round
};

// Those of the box at `place`. `labels` are by place too.
Rivals find_rivals(const Job& job, const Field& field, const LivePoints& live,
                   const int64_t* labels, int64_t place) {
  const PointTree<double>& tree = field.tree();
  const int32_t rank = tree.numbers()[place];
  const PrismLanes own = field.prisms().in_every_lane(place);
  const Box<double> square = field.square_round(place, job.threshold);
  Rivals rivals;
  if (has_nan(square.origin)) return rivals;

  constexpr auto kIou = OverlapMeasure::kOverUnion;
  Shortlist close(
      field.prisms(),
      [&](const PrismLanes& better)
          HWY_ATTR { return Overlap<Doubles>(better, own).measure(kIou); },
      [&](int64_t other, double iou) {
        const int32_t better = tree.numbers()[other];
        if (!job.is_too_much(iou)) return;
        if (better / kRound < rank / kRound) rivals.kept = true;
        rivals.undecided.set(better % kRound);
      });
  const auto least = hn::Set(Doubles(), job.threshold * 0.999);
  tree.search(
      [&](int level, int64_t index) HWY_ATTR {
        return bits_touching(tree.node(level, index), square) & live.children(level, index);
      },
      [&](int64_t leaf) HWY_ATTR {
        const uint32_t better = live.points(leaf) & bits_below(tree.numbers() + leaf * kFan, rank) &
                                bits_equal(labels + leaf * kFan, labels[place]);
        if (better == 0) return true;
        close.add(leaf * kFan, better & fan_bits<double>([&](auto /*d*/, int64_t i) HWY_ATTR {
                                 const PrismLanes others = field.prisms().from(leaf * kFan + i);
                                 const Overlap<Doubles> overlap(others, own);
                                 return hn::Gt(overlap.measure_of(kIou, overlap.most_area()),
                                               least);
                               }));
        return !rivals.kept;
      });
  close.finish();
  return rivals;
}

void suppress(const Job& job, const Context& context) {
  const int64_t count = job.boxes.rows();
  const Scratch<int64_t> order = rank_by_score(job.scores, context);
  const Field field(job, order.data(), context);
  const Scratch<int64_t> labels(context, field.tree().places()), place_of(context, count);
  const Scratch<int64_t> room(context, count);
  const std::span given_labels = indices_of(job.labels, 0, {0, count}, room.data());
  const int32_t* ranks = field.tree().numbers();
  for (int64_t place = 0; place < field.tree().places(); ++place) {
    labels[place] = place < count ? given_labels[order[ranks[place]]] : 0;
  }
  for (int64_t place = 0; place < count; ++place) place_of[ranks[place]] = place;

  const Scratch<uint16_t> words(context, LivePoints::words(field.tree()));
  LivePoints live(field.tree(), words.data());
  std::array<Rivals, kRound> rivals;
  *job.count = 0;
  for_each_piece({0, count}, kRound, [&](Range round) {
    for (int64_t rank = round.begin; rank < round.end; ++rank) live.flip(place_of[rank]);
    Team(context, 512 * round.size()).for_each(round.size(), [&](int64_t i, int /*member*/) {
      rivals[i] = find_rivals(job, field, live, labels.data(), place_of[round.begin + i]);
    });
    std::bitset<kRound> kept;
    for (int64_t i = 0; i < round.size(); ++i) {
      kept[i] = !rivals[i].kept && (rivals[i].undecided & kept).none();
      if (kept[i]) {
        job.kept[(*job.count)++] = order[round.begin + i];
      } else {
        live.flip(place_of[round.begin + i]);
      }
    }
  });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void suppression::suppress_on_cpu(const Job& job, const Context& context) {
  VOXOPS_DISPATCH(suppress)(job, context);
}

}  // namespace voxops
#endif
