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

#include "geometry/boxes/overlap-inl.h"

#include "base/scratch.h"
#include "cpu/table_io.h"
#include "cpu/team.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::boxes::HWY_NAMESPACE {

using Doubles = hn::ScalableTag<double>;
using PrismLanes = Prism<hn::Vec<Doubles>>;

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

  // Prism i is row `row_of(i)` of `boxes`.
  template <class RowOf>
  Prisms(const ConstTable& boxes, std::optional<BoxOrigin> origin, const RowOf& row_of,
         const Context& context)
      : Prisms(boxes.rows(), context) {
    with_real_type(boxes.dtype(), [&]<class R>(R) {
      Team(context, 64 * count_).for_each(count_, [&](int64_t i, int /*thread*/) {
        const int64_t row = row_of(i);
        std::array<R, 7> box{};
        read_tile(boxes, 0, {row, row + 1}, {0, boxes.columns()}, row_major(box.data(), 7));
        set(i, make_prism([&](int64_t column) -> double { return box[column]; }, boxes.columns(),
                          origin));
      });
    });
  }

  int64_t count() const { return count_; }
  Prism<double> operator[](int64_t index) const {
    Prism<double> prism;
    for (int field = 0; field < kPrismFields; ++field) prism[field] = fields_.row(field)[index];
    return prism;
  }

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
// `measure(lanes)` computes their values, and `report(index, value)` receives each, at the latest
// in `finish`.
template <class Measure, class Report>
class CandidateQueue {
 public:
  CandidateQueue(const Prisms& prisms, const Measure& measure, const Report& report)
      : prisms_(prisms), measure_(measure), report_(report) {}

  HWY_INLINE void add(int64_t first, uint64_t bits) {
    for (; bits != 0; bits &= bits - 1) {
      waiting_[count_++] = first + std::countr_zero(bits);
      if (count_ == kLanes<Doubles>) finish();
    }
  }

  void finish() {
    if (count_ == 0) return;
    std::array<double, kLanes<Doubles>> values;
    hn::StoreU(measure_(prisms_.at(waiting_.data())), Doubles(), values.data());
    for (int64_t i = 0; i < count_; ++i) report_(waiting_[i], values[i]);
    count_ = 0;
  }

 private:
  const Prisms& prisms_;
  Measure measure_;
  Report report_;
  std::array<int64_t, kLanes<Doubles>> waiting_{};
  int64_t count_ = 0;
};

}  // namespace voxops::geometry::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
