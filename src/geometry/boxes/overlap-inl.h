// The one polygon clipper: the intersection of two rotated boxes.
//
// In a's own frame, Green's theorem makes the shared area the integral of clamp(x) dy round b's
// outline, where y is within a. Each edge adds a term that is continuous in its ends. No corner is
// classified as inside or outside, so shared edges and corners are no special case.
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

// One pair of prisms in each lane of D, a vector of doubles.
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

  // A cheap upper bound on the shared area: the overlap of axis-aligned bounding boxes, in
  // whichever box's frame makes it smaller. Zero if an axis separates them, or either is NaN.
  HWY_INLINE V area_bound() const {
    return hn::Min(aligned_overlap(a_, b_, x_, y_),
                   aligned_overlap(b_, a_, x_ * cos_ + y_ * sin_, y_ * cos_ - x_ * sin_));
  }

  HWY_INLINE V measure(OverlapMeasure kind) const {
    return measure_of(kind, hn::IfThenElseZero(hn::Gt(area_bound(), all(0)), area()) * height());
  }

  // The measure that they would have if their intersection had this volume.
  HWY_INLINE V measure_of(OverlapMeasure kind, V volume) const {
    const V size_a = size_of(a_), size_b = size_of(b_);
    const V shared = hn::Min(positive(volume), hn::Min(size_a, size_b));
    if (kind == OverlapMeasure::kShared) return positive(shared);
    return hn::Min(
        positive(shared / (kind == OverlapMeasure::kOverFirst ? size_a : size_a + size_b - shared)),
        all(1));
  }

 protected:
  static HWY_INLINE V all(double value) { return hn::Set(D(), value); }

  // max(v, 0), and zero for NaN.
  static HWY_INLINE V positive(V v) { return hn::IfThenElseZero(hn::Gt(v, all(0)), v); }
  static HWY_INLINE V fraction(V part, V whole) { return hn::Min(positive(part / whole), all(1)); }
  static HWY_INLINE V clamp(V v, V limit) { return hn::Clamp(v, hn::Neg(limit), limit); }

  static HWY_INLINE V size_of(const Prism<V>& p) {
    return all(8) * p[kHalfLength] * p[kHalfWidth] * p[kHalfHeight];
  }

  HWY_INLINE V height() const {
    return shared_length(a_[kHalfHeight], b_[kHalfHeight], b_[kMiddle] - a_[kMiddle]);
  }

  static HWY_INLINE V shared_length(V half_a, V half_b, V offset) {
    return positive(
        hn::Min(positive(half_a + half_b - hn::Abs(offset)), all(2) * hn::Min(half_a, half_b)));
  }

  // The area that `own` shares with the bounding box of `other`, which is centred at ±(x, y) in the
  // frame of `own`.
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
    const V y_in = clamp(y0, a_[kHalfWidth]), y_out = clamp(y1, a_[kHalfWidth]);
    const V x_in = x0 + (x1 - x0) * fraction(y_in - y0, y1 - y0);
    const V x_out = x0 + (x1 - x0) * fraction(y_out - y0, y1 - y0);
    return (y_out - y_in) *
           mean_of_clamp(hn::Min(x_in, x_out), hn::Max(x_in, x_out), a_[kHalfLength]);
  }

  // The mean of `clamp(x, limit)` from `low` to `high`.
  static HWY_INLINE V mean_of_clamp(V low, V high, V limit) {
    const V below = fraction(hn::Neg(limit) - low, high - low),
            above = fraction(high - limit, high - low);
    const V between = (clamp(low, limit) + clamp(high, limit)) * all(0.5);
    return limit * (above - below) + between * (all(1) - above - below);
  }

  const Prism<V>& a_;
  const Prism<V>& b_;
  V x_;  // b's centre and rotation in a's frame
  V y_;
  V cos_;
  V sin_;
};

}  // namespace voxops::geometry::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
