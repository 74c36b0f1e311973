// The one polygon clipper: how much two turned boxes share.
//
// In a's own frame, Green's theorem makes the shared area the integral of clamp(x) dy round b's
// outline, where y is within a. Each edge adds a term that is continuous in its ends. Nothing
// decides which corner is inside what, so shared edges and corners are no special case.
#if defined(VOXOPS_BOXES_OVERLAP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BOXES_OVERLAP_INL_H
#undef VOXOPS_BOXES_OVERLAP_INL_H
#else
#define VOXOPS_BOXES_OVERLAP_INL_H
#endif

#include <array>

#include "geometry/boxes/prism.h"
#include "primitives/lanes.h"
#include "voxops/box.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::boxes::HWY_NAMESPACE {

using namespace backend::HWY_NAMESPACE;
using namespace boxes;

// A pair of prisms in each of D's lanes, which are double.
template <class D>
class Overlap {
 public:
  using V = hn::Vec<D>;

  HWY_INLINE Overlap(const Prism<V>& a, const Prism<V>& b)
      : a_(a),
        b_(b),
        x_((b[kX] - a[kX]) * a[kCos] + (b[kY] - a[kY]) * a[kSin]),
        y_((b[kY] - a[kY]) * a[kCos] - (b[kX] - a[kX]) * a[kSin]),
        cos_(b[kCos] * a[kCos] + b[kSin] * a[kSin]),
        sin_(b[kSin] * a[kCos] - b[kCos] * a[kSin]) {}

  // Seen from above: that of the rectangle round what they share, in the frame where it is least.
  // It is zero if an axis separates them, or either is NaN.
  HWY_INLINE V area_bound() const {
    return hn::Min(aligned_overlap(a_, b_, x_, y_),
                   aligned_overlap(b_, a_, x_ * cos_ + y_ * sin_, y_ * cos_ - x_ * sin_));
  }

  HWY_INLINE V measure(OverlapMeasure kind) const {
    const V height = shared_length(a_[kHalfHeight], b_[kHalfHeight], b_[kMiddle] - a_[kMiddle]);
    return measure_of(kind, hn::IfThenElseZero(hn::Gt(area_bound(), all(0)), area()) * height);
  }

  // If they shared this volume.
  HWY_INLINE V measure_of(OverlapMeasure kind, V volume) const {
    const V size_a = size_of(a_), size_b = size_of(b_);
    const V shared = hn::Min(positive(volume), hn::Min(size_a, size_b));
    if (kind == OverlapMeasure::kShared) return positive(shared);
    return hn::Min(
        positive(shared / (kind == OverlapMeasure::kOverFirst ? size_a : size_a + size_b - shared)),
        all(1));
  }

 private:
  static HWY_INLINE V all(double value) { return hn::Set(D(), value); }

  // Zero for NaN, as with `share`.
  static HWY_INLINE V positive(V v) { return hn::IfThenElseZero(hn::Gt(v, all(0)), v); }
  static HWY_INLINE V share(V part, V whole) { return hn::Min(positive(part / whole), all(1)); }
  static HWY_INLINE V within(V v, V limit) { return hn::Clamp(v, hn::Neg(limit), limit); }

  static HWY_INLINE V size_of(const Prism<V>& p) {
    return all(8) * p[kHalfLength] * p[kHalfWidth] * p[kHalfHeight];
  }

  static HWY_INLINE V shared_length(V half_a, V half_b, V offset) {
    return positive(
        hn::Min(positive(half_a + half_b - hn::Abs(offset)), all(2) * hn::Min(half_a, half_b)));
  }

  // `other` lies at (x, y), or opposite, in the frame of `own`.
  HWY_INLINE V aligned_overlap(const Prism<V>& own, const Prism<V>& other, V x, V y) const {
    const V cos = hn::Abs(cos_), sin = hn::Abs(sin_);
    return shared_length(own[kHalfLength], other[kHalfLength] * cos + other[kHalfWidth] * sin, x) *
           shared_length(own[kHalfWidth], other[kHalfLength] * sin + other[kHalfWidth] * cos, y);
  }

  HWY_INLINE V area() const {
    const V along_x = b_[kHalfLength] * cos_, along_y = b_[kHalfLength] * sin_;
    const V across_x = hn::Neg(b_[kHalfWidth] * sin_), across_y = b_[kHalfWidth] * cos_;
    const std::array<V, 4> x{x_ + along_x + across_x, x_ - along_x + across_x,
                             x_ - along_x - across_x, x_ + along_x - across_x};
    const std::array<V, 4> y{y_ + along_y + across_y, y_ - along_y + across_y,
                             y_ - along_y - across_y, y_ + along_y - across_y};
    V sum = all(0);
    for (int i = 0; i < 4; ++i) sum = sum + along_edge(x[i], y[i], x[(i + 1) % 4], y[(i + 1) % 4]);
    return sum;
  }

  HWY_INLINE V along_edge(V x0, V y0, V x1, V y1) const {
    const V y_in = within(y0, a_[kHalfWidth]), y_out = within(y1, a_[kHalfWidth]);
    const V x_in = x0 + (x1 - x0) * share(y_in - y0, y1 - y0);
    const V x_out = x0 + (x1 - x0) * share(y_out - y0, y1 - y0);
    return (y_out - y_in) *
           mean_within(hn::Min(x_in, x_out), hn::Max(x_in, x_out), a_[kHalfLength]);
  }

  // The mean of `within(x, limit)` from `low` to `high`.
  static HWY_INLINE V mean_within(V low, V high, V limit) {
    const V below = share(hn::Neg(limit) - low, high - low),
            above = share(high - limit, high - low);
    const V between = (within(low, limit) + within(high, limit)) * all(0.5);
    return limit * (above - below) + between * (all(1) - above - below);
  }

  const Prism<V>& a_;
  const Prism<V>& b_;
  V x_;  // b's place and turn in a's frame
  V y_;
  V cos_;
  V sin_;
};

}  // namespace voxops::geometry::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
