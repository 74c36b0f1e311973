// From a coordinate to its taps on one axis: which voxels it reads, and with what weights.
#if defined(VOXOPS_TAPS_AXIS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_TAPS_AXIS_INL_H
#undef VOXOPS_TAPS_AXIS_INL_H
#else
#define VOXOPS_TAPS_AXIS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "primitives/lanes.h"
#include "voxops/sampling.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::taps::HWY_NAMESPACE {

using namespace backend::HWY_NAMESPACE;
using namespace taps;

// The index of a tap that reads as zero and takes no gradient.
inline constexpr int32_t kDropped = -1;

// Neighbouring taps that are not dropped are at most one voxel apart.
template <class R, int K>
struct LaneTaps {
  using D = hn::ScalableTag<R>;

  std::array<hn::Vec<Int32s<D>>, K> index;
  std::array<hn::Vec<D>, K> weight;
  std::array<hn::Vec<D>, K> slope;  // of the weight, with respect to the coordinate
};

// No FMA here, so that every instruction set and device picks the same voxels.
template <class R>
class Axis {
  using D = hn::ScalableTag<R>;
  using V = hn::Vec<D>;
  using I = Int32s<D>;

 public:
  Axis(int64_t size, Sampling sampling)
      : last_(static_cast<int32_t>(size - 1)),
        aligned_(sampling.align_corners),
        scale_(static_cast<R>(aligned_ ? size - 1 : size) / 2),
        shift_(aligned_ ? R{0} : R{0.5}),
        beyond_(static_cast<R>(size + 3 + (size >> 22))),
        padding_(sampling.padding) {}

  // Calls `visit.operator()<padding>()`.
  template <class Visit>
  HWY_INLINE void with_padding(const Visit& visit) const {
    switch (padding_) {
      case Padding::kZeros: return visit.template operator()<Padding::kZeros>();
      case Padding::kBorder: return visit.template operator()<Padding::kBorder>();
      case Padding::kReflection: return visit.template operator()<Padding::kReflection>();
    }
  }

  template <Padding kPadding, int K>
  HWY_INLINE LaneTaps<R, K> taps_of(V coordinate) const {
    const Position p = position_of<kPadding, K>(coordinate);
    const V whole = K == 1 ? hn::Round(p.u) : hn::Floor(p.u);
    const auto dropped = kPadding == Padding::kZeros
                             ? hn::Zero(I())
                             : to_int32(D(), hn::IfThenZeroElse(p.exists, all(kDropped)));
    auto first = to_int32(D(), whole);
    if constexpr (kPadding != Padding::kZeros && K == 2) {
      first = hn::Min(first, hn::Set(I(), last_));  // past 2^24, a float may round it up
    }
    LaneTaps<R, K> taps;
    basis<K>(p.u - whole, taps.weight, taps.slope);
    for (int k = 0; k < K; ++k) {
      taps.index[k] = hn::Or(pad<kPadding, K>(first + hn::Set(I(), K == 4 ? k - 1 : k)), dropped);
      taps.slope[k] = taps.slope[k] * p.rate;
    }
    return taps;
  }

 private:
  struct Position {
    V u;     // in voxels; always finite, and near the volume
    V rate;  // du / dg
    hn::Mask<D> exists;
  };

  static HWY_INLINE V all(R value) { return hn::Set(D(), value); }

  template <Padding kPadding, int K>
  HWY_INLINE Position position_of(V g) const {
    const V last = all(static_cast<R>(last_));
    Position p{.u = {}, .rate = all(scale_), .exists = hn::IsFinite(g)};
    if constexpr (kPadding == Padding::kZeros) {
      // NaN and the infinities end up outside too, where every tap is dropped.
      const V u = (g + all(1)) * all(scale_) - all(shift_);
      p.u = hn::Min(hn::IfThenElse(hn::Gt(u, all(-4)), u, all(-4)), all(beyond_));
      return p;
    }
    if constexpr (kPadding == Padding::kBorder) p.exists = hn::Eq(g, g);
    // Otherwise an infinity times a scale of 0 would be NaN.
    g = hn::Clamp(g, all(R{-0x1p60}), all(R{0x1p60}));
    p.u = hn::IfThenElseZero(p.exists, (g + all(1)) * all(scale_) - all(shift_));

    if constexpr (kPadding == Padding::kReflection) {
      const V span = all(std::max(2 * scale_, R{1}));
      const V period = span + span;
      const V signed_distance = p.u + all(shift_);
      const V distance = hn::Abs(signed_distance);
      const V phase = distance - hn::Floor(distance / period) * period;
      const auto returning = hn::Ge(phase, span);
      p.u = hn::IfThenElse(returning, period - phase, phase) - all(shift_);
      p.rate = hn::IfThenElse(hn::Xor(returning, hn::Lt(signed_distance, all(0))), hn::Neg(p.rate),
                              p.rate);
    }
    if constexpr (K == 4) {
      p.u = hn::Clamp(p.u, all(-4), all(beyond_));  // further out, nothing changes any more
    } else {
      p.rate = hn::IfThenElseZero(hn::And(hn::Gt(p.u, all(0)), hn::Lt(p.u, last)), p.rate);
      p.u = hn::Clamp(p.u, all(0), last);
    }
    return p;
  }

  // For linear and nearest, padding was applied to the position. For cubic, it applies to each tap.
  template <Padding kPadding, int K>
  HWY_INLINE hn::Vec<I> pad(hn::Vec<I> index) const {
    const auto zero = hn::Zero(I());
    const auto last = hn::Set(I(), last_);
    if constexpr (kPadding == Padding::kZeros || K == 2) {
      const auto dropped = hn::Set(I(), kDropped);
      return hn::IfThenElse(hn::Gt(index, last), dropped, hn::Max(index, dropped));
    } else if constexpr (kPadding == Padding::kReflection && K == 4) {
      const auto gap = hn::Set(I(), aligned_ ? 0 : 1);  // unaligned, the edge voxel is repeated
      index = hn::IfThenElse(hn::Lt(index, zero), zero - gap - index, index);
      index = hn::IfThenElse(hn::Gt(index, last), last + gap - (index - last), index);
    }
    return hn::Clamp(index, zero, last);
  }

  // The taps' weights for a position whose fractional part is `t`, and their derivatives.
  template <int K>
  static HWY_INLINE void basis(V t, std::array<V, K>& weight, std::array<V, K>& slope) {
    const V s = all(1) - t;
    if constexpr (K == 1) {
      weight = {all(1)};
      slope = {all(0)};
    } else if constexpr (K == 2) {
      weight = {s, t};
      slope = {all(-1), all(1)};
    } else {
      // Factored, so that the outer weights keep their precision as they near zero.
      constexpr R kA = -0.75;
      weight = {all(kA) * t * s * s, (all(kA + 2) * t - all(kA + 3)) * t * t + all(1),
                (all(kA + 2) * s - all(kA + 3)) * s * s + all(1), all(kA) * s * t * t};
      slope = {all(kA) * s * (s - t - t), (all(3 * (kA + 2)) * t - all(2 * (kA + 3))) * t,
               (all(2 * (kA + 3)) - all(3 * (kA + 2)) * s) * s, all(kA) * t * (s + s - t)};
    }
  }

  int32_t last_;
  bool aligned_;
  R scale_;
  R shift_;
  R beyond_;  // at least 4 past the last voxel, even after rounding
  Padding padding_;
};

}  // namespace voxops::primitives::taps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
