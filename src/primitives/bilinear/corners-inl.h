// From a location to the four pixels around it. No FMA here, so that every instruction set and
// device picks the same ones.
#if defined(VOXOPS_BILINEAR_CORNERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BILINEAR_CORNERS_INL_H
#undef VOXOPS_BILINEAR_CORNERS_INL_H
#else
#define VOXOPS_BILINEAR_CORNERS_INL_H
#endif

#include <array>
#include <cstdint>

#include "primitives/bilinear/bilinear.h"
#include "primitives/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::bilinear::HWY_NAMESPACE {

using namespace backend::HWY_NAMESPACE;
using namespace bilinear;

// The row of a corner that is off its map.
inline constexpr int32_t kOffMap = -1;

template <class R>
struct Corners {
  using D = hn::ScalableTag<R>;
  using V = hn::Vec<D>;
  using I = Int32s<D>;

  std::array<hn::Vec<I>, 4> rows;  // top left, top right, bottom left, bottom right
  V right;                         // how far the position is towards the right corners, from 0 to 1
  V down;

  // A sample that touches no pixel, or that the rule skips, has every corner off the map.
  static HWY_INLINE Corners around(Rule rule, V x, V y, hn::Vec<I> start, hn::Vec<I> height,
                                   hn::Vec<I> width) {
    const Axis across = along(rule, x, width), downwards = along(rule, y, height);
    const auto top_left = start + downwards.first * width + across.first;
    const auto next_row = hn::AndNot(downwards.second_is_off, width);
    const auto one = hn::Set(I(), 1);
    return {{top_left | downwards.first_is_off | across.first_is_off,
             (top_left + one) | downwards.first_is_off | across.second_is_off,
             (top_left + next_row) | downwards.second_is_off | across.first_is_off,
             (top_left + next_row + one) | downwards.second_is_off | across.second_is_off},
            across.fraction,
            downwards.fraction};
  }

  // Each corner's share of the sample.
  HWY_INLINE std::array<V, 4> factors() const {
    const V left = all(1) - right, up = all(1) - down;
    return {up * left, up * right, down * left, down * right};
  }

 private:
  // The two pixels around a position. A flag has all its bits set, or none.
  struct Axis {
    hn::Vec<I> first;  // at least -1, and below the size, or else 0
    hn::Vec<I> first_is_off;
    hn::Vec<I> second_is_off;
    V fraction;
  };

  static HWY_INLINE V all(R value) { return hn::Set(D(), value); }

  static HWY_INLINE Axis along(Rule rule, V coordinate, hn::Vec<I> pixels) {
    const V size = from_int32(D(), pixels);
    if (rule == Rule::kDiscrete) return discrete(coordinate, size, pixels);
    const V position = rule == Rule::kPixels ? coordinate : coordinate * size - all(0.5);
    // NaN fails every comparison. If `size` was rounded up, a float below it is still on the map.
    auto touches = hn::And(hn::Gt(position, all(-1)), hn::Lt(position, size));
    if (rule == Rule::kInterior) {
      touches = hn::And(touches, hn::And(hn::Gt(coordinate, all(0)), hn::Lt(coordinate, all(1))));
    }
    const V safe = hn::IfThenElseZero(touches, position), whole = hn::Floor(safe);
    const auto first = to_int32(D(), whole);
    const auto skipped = to_int32(D(), hn::IfThenZeroElse(touches, all(kOffMap)));
    const auto pixels_after = pixels - hn::Set(I(), 2) - first;
    return {first, skipped | hn::BroadcastSignBit(first),
            skipped | hn::BroadcastSignBit(pixels_after), safe - whole};
  }

  static HWY_INLINE Axis discrete(V coordinate, V size, hn::Vec<I> pixels) {
    const auto exists = hn::And(hn::IsFinite(coordinate), hn::Gt(size, all(0)));
    const V position = hn::IfThenElseZero(exists, coordinate * size + all(0.5));
    const auto pixel = to_int32(D(), hn::Clamp(position, all(0), all(0x1.fffffep30)));
    const auto skipped = to_int32(D(), hn::IfThenZeroElse(exists, all(kOffMap)));
    return {hn::Min(pixel, pixels - hn::Set(I(), 1)), skipped, hn::Set(I(), kOffMap), all(0)};
  }
};

// A sample, and its derivatives along both axes, from its corners' values. These are linear, so
// each value may as well be a dot product.
template <class V>
struct Blend {
  V value;
  V along_x;
  V along_y;

  static HWY_INLINE Blend of(const std::array<V, 4>& corners, V right, V down) {
    const V top_slope = corners[1] - corners[0], bottom_slope = corners[3] - corners[2];
    const V top = hn::MulAdd(right, top_slope, corners[0]);
    const V rise = hn::MulAdd(right, bottom_slope, corners[2]) - top;
    return {hn::MulAdd(down, rise, top), hn::MulAdd(down, bottom_slope - top_slope, top_slope),
            rise};
  }
};

// The derivative of a position with respect to its coordinate.
template <class R>
constexpr R pixels_per_unit(Rule rule, int32_t size) {
  return rule == Rule::kPixels ? R{1} : static_cast<R>(size);
}

}  // namespace voxops::primitives::bilinear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
