// Many prisms, as a structure of arrays.
#if defined(VOXOPS_BOXES_PRISMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BOXES_PRISMS_INL_H
#undef VOXOPS_BOXES_PRISMS_INL_H
#else
#define VOXOPS_BOXES_PRISMS_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>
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
      : count_(count), fields_(context, kPrismFields, round_up(count, kPadding)) {
    for (int field = 0; field < kPrismFields; ++field) {
      std::fill(fields_.row(field) + count, fields_.row(field) + round_up(count, kPadding),
                std::numeric_limits<double>::quiet_NaN());
    }
  }

  Prisms(const ConstTable& boxes, std::optional<BoxOrigin> origin, const Context& context)
      : Prisms(boxes.rows(), context) {
    with_real_type(boxes.dtype(), [&]<class R>(R) {
      Team(context, 64 * count_).for_each(count_, [&](int64_t row, int /*thread*/) {
        set(row, load_prism<R>(boxes, row, origin));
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

 private:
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

// Compacts the few prisms that pass a cheap test into full vectors for the costly one.
// `visit(lanes, indices)` receives each, in order and at the latest in `finish`. Lanes past the
// last index are to be ignored.
template <class Visit>
class CandidateQueue {
 public:
  CandidateQueue(const Prisms& prisms, const Visit& visit) : prisms_(prisms), visit_(visit) {}

  HWY_INLINE void add(int64_t first, uint64_t bits) {
    for (; bits != 0; bits &= bits - 1) {
      waiting_[count_++] = first + std::countr_zero(bits);
      if (count_ == kLanes<Doubles>) finish();
    }
  }

  void finish() {
    if (count_ == 0) return;
    visit_(prisms_.at(waiting_.data()), std::span<const int64_t>(waiting_.data(), count_));
    count_ = 0;
  }

 private:
  const Prisms& prisms_;
  Visit visit_;
  std::array<int64_t, kLanes<Doubles>> waiting_{};
  int64_t count_ = 0;
};

// Visits, as `CandidateQueue` does, those of `others` whose footprints may overlap that of `own`.
template <class Visit>
HWY_INLINE void for_each_near(const PrismLanes& own, const Prisms& others, const Visit& visit) {
  const Doubles d;
  CandidateQueue near(others, visit);
  for (int64_t first = 0; first < others.count(); first += kLanes<Doubles>) {
    const auto bound = Overlap<Doubles>(own, others.from(first)).area_bound();
    near.add(first, hn::BitsFromMask(d, hn::Gt(bound, hn::Zero(d))));
  }
  near.finish();
}

}  // namespace voxops::geometry::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
