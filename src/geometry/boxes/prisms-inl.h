// Many prisms, as a structure of arrays.
#if defined(VOXOPS_BOXES_PRISMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BOXES_PRISMS_INL_H
#undef VOXOPS_BOXES_PRISMS_INL_H
#else
#define VOXOPS_BOXES_PRISMS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "geometry/boxes/overlap-inl.h"

#include "base/scratch.h"
#include "cpu/team.h"
#include "geometry/boxes/cpu_prisms.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::boxes::HWY_NAMESPACE {

using Doubles = hn::ScalableTag<double>;
using PrismLanes = Prism<hn::Vec<Doubles>>;
using DoubleLanes = std::array<double, kLanes<Doubles>>;

HWY_INLINE DoubleLanes lanes_of(hn::Vec<Doubles> vector) {
  DoubleLanes lanes;
  hn::StoreU(vector, Doubles(), lanes.data());
  return lanes;
}

HWY_INLINE PrismLanes broadcast(const Prism<double>& prism) {
  PrismLanes lanes;
  for (int field = 0; field < kPrismFields; ++field) {
    lanes[field] = hn::Set(Doubles(), prism[field]);
  }
  return lanes;
}

class Prisms {
 public:
  // They are padded with NaN to a multiple of this, so that vectors and BVH leaves load whole.
  static constexpr int64_t kPadding = 16;

  Prisms(int64_t count, const Context& context)
      : count_(count), fields_(context, kReach + 1, round_up(count, kPadding)) {
    for (int field = 0; field <= kReach; ++field) {
      std::fill(fields_.row(field) + count, fields_.row(field) + round_up(count, kPadding),
                std::numeric_limits<double>::quiet_NaN());
    }
  }

  Prisms(const ConstTable& boxes, std::optional<BoxOrigin> origin, const Context& context)
      : Prisms(boxes.rows(), context) {
    with_real_type(boxes.dtype(), [&]<class R>(R) {
      Team(context, 64 * count_).for_each(count_, [&](int64_t row, int /*thread*/) {
        const Prism<double> prism = load_prism<R>(boxes, row, origin);
        set(row, prism);
        const double length = prism[kHalfLength], width = prism[kHalfWidth];
        fields_.row(kReach)[row] = std::sqrt(length * length + width * width + 1e-300) * (1 + 1e-9);
      });
    });
  }

  int64_t count() const { return count_; }

  void set(int64_t index, const Prism<double>& prism) const {
    for (int field = 0; field < kPrismFields; ++field) fields_.row(field)[index] = prism[field];
  }

  HWY_INLINE PrismLanes broadcast(int64_t index) const {
    return lanes([index](const double* values)
                     HWY_ATTR { return hn::Set(Doubles(), values[index]); });
  }
  HWY_INLINE PrismLanes from(int64_t first) const {
    return lanes([first](const double* values)
                     HWY_ATTR { return hn::Load(Doubles(), values + first); });
  }
  HWY_INLINE PrismLanes at(const int64_t* indices) const {
    return lanes([indices](const double* values)
                     HWY_ATTR { return load_runs<1>(Doubles(), values, indices); });
  }

  // A far cheaper and looser test than `area_bound`. Only for prisms that were made from a table.
  HWY_INLINE hn::Mask<Doubles> may_reach(const PrismLanes& own, int64_t first) const {
    const auto field = [&](int index)
                           HWY_ATTR { return hn::Load(Doubles(), fields_.row(index) + first); };
    const auto x = field(kX) - own[kX], y = field(kY) - own[kY];
    return hn::And(hn::Le(hn::Abs(x * own[kCos] + y * own[kSin]), own[kHalfLength] + field(kReach)),
                   hn::Le(hn::Abs(y * own[kCos] - x * own[kSin]), own[kHalfWidth] + field(kReach)));
  }

 private:
  // After a prism's own fields: how far its footprint extends from its centre, with a margin for
  // rounding and underflow.
  static constexpr int kReach = kPrismFields;

  template <class Load>
  HWY_INLINE PrismLanes lanes(const Load& load) const {
    PrismLanes prisms;
    HWY_UNROLL(8)
    for (int field = 0; field < kPrismFields; ++field) prisms[field] = load(fields_.row(field));
    return prisms;
  }

  int64_t count_;
  Scratch<double> fields_;
};

// Calls `visit(lanes, indices)`, in order, on those of `others` whose footprints may overlap that
// of `own`. Each test compacts its survivors without a branch, so that the next fills its vectors.
template <class Visit>
HWY_INLINE void for_each_near(const PrismLanes& own, const Prisms& others, const Visit& visit) {
  constexpr int64_t kChunk = 1024, kStep = kLanes<Doubles>;
  const Doubles d;
  const hn::RebindToSigned<Doubles> ints;
  std::array<int64_t, kChunk + kStep> listed;
  const auto list = [&](int64_t place, auto indices, hn::Mask<Doubles> kept) HWY_ATTR {
    hn::StoreU(hn::Compress(indices, hn::RebindMask(ints, kept)), ints, &listed[place]);
    return static_cast<int64_t>(hn::CountTrue(d, kept));
  };
  for (int64_t first = 0; first < others.count(); first += kChunk) {
    int64_t close = 0, near = 0;
    for (int64_t i = first, end = std::min(first + kChunk, others.count()); i < end; i += kStep) {
      close += list(close, hn::Iota(ints, i), others.may_reach(own, i));
    }
    hn::StoreU(hn::Zero(ints), ints, &listed[close]);
    for (int64_t i = 0; i < close; i += kStep) {
      const auto bound = Overlap<Doubles>(own, others.at(&listed[i])).area_bound();
      near += list(near, hn::LoadU(ints, &listed[i]),
                   hn::And(hn::FirstN(d, close - i), hn::Gt(bound, hn::Zero(d))));
    }
    hn::StoreU(hn::Zero(ints), ints, &listed[near]);
    for (int64_t i = 0; i < near; i += kStep) {
      visit(others.at(&listed[i]), std::span<const int64_t>(&listed[i], std::min(kStep, near - i)));
    }
  }
}

}  // namespace voxops::geometry::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
