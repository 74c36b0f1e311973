// How the overlap of two rotated boxes changes with one of them.
//
// A side adds the area that it sweeps: its outward speed, integrated over its part inside the other
// box. A side that is flush with one of the other box adds that area as it moves one way, and none
// the other way. It counts half, so the result is the derivative wherever there is one.
#if defined(VOXOPS_BOXES_OVERLAP_GRADIENT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BOXES_OVERLAP_GRADIENT_INL_H
#undef VOXOPS_BOXES_OVERLAP_GRADIENT_INL_H
#else
#define VOXOPS_BOXES_OVERLAP_GRADIENT_INL_H
#endif

#include "geometry/boxes/box_gradient.h"
#include "geometry/boxes/overlap-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::boxes::HWY_NAMESPACE {

template <class D>
class OverlapGradient : Overlap<D> {
  using Base = Overlap<D>;
  using Base::all, Base::fraction, Base::positive, Base::size_of;

 public:
  using V = hn::Vec<D>;

  HWY_INLINE OverlapGradient(const Prism<V>& own, const Prism<V>& other)
      : Base(other, own), own_(own), other_(other) {}

  using Base::area_bound;

  // The gradient of `weight` times the measure, for `own`. It is zero, whatever the weight, if the
  // boxes share nothing.
  HWY_INLINE BoxGradient<V> weighted(const Derivative& of, V weight) const {
    const V shared = this->measure(OverlapMeasure::kShared), height = this->height();
    const V epsilon = all(of.epsilon);
    const V flush_z = tolerance(epsilon * (magnitude(kMiddle) + all(4) * magnitude(kHalfHeight)),
                                smaller(kHalfHeight));
    const V rise = own_[kMiddle] - other_[kMiddle];
    const V top = share_inside(rise + own_[kHalfHeight], other_[kHalfHeight], flush_z);
    const V bottom = share_inside(own_[kHalfHeight] - rise, other_[kHalfHeight], flush_z);

    const auto [front, back, left, right] = sides(epsilon);
    const V ahead = (front.length - back.length) * height,
            aside = (left.length - right.length) * height, area = shared / height;
    const BoxGradient<V> of_shared{
        ahead * own_[kCos] - aside * own_[kSin],
        ahead * own_[kSin] + aside * own_[kCos],
        area * (top - bottom),
        height * (front.length + back.length) * all(0.5),
        height * (left.length + right.length) * all(0.5),
        area * (of.origin == BoxOrigin::kBottom ? top : (top + bottom) * all(0.5)),
        height * ((left.moment + right.moment) - (front.moment + back.moment))};

    // The quotient rule.
    const bool over_union = of.measure == OverlapMeasure::kOverUnion;
    const bool over_own = of.measure == OverlapMeasure::kOverFirst && of.is_first;
    const V size = size_of(own_);
    const V whole = over_union                              ? size + size_of(other_) - shared
                    : of.measure == OverlapMeasure::kShared ? all(1)
                                                            : (over_own ? size : size_of(other_));
    const V value = shared / whole;
    const V per_shared = (over_union ? all(1) + value : all(1)) / whole;
    const V per_log_size = over_union || over_own ? value * (size / whole) : all(0);
    BoxGradient<V> gradient;
    for (int i = 0; i < kBoxColumns; ++i) gradient[i] = of_shared[i] * per_shared;
    gradient[3] = gradient[3] - per_log_size / (all(2) * own_[kHalfLength]);
    gradient[4] = gradient[4] - per_log_size / (all(2) * own_[kHalfWidth]);
    gradient[5] = gradient[5] - per_log_size / (all(2) * own_[kHalfHeight]);

    const auto overlaps = hn::And(hn::Gt(value, all(0)), hn::Gt(height, flush_z));
    for (int i = 0; i < kBoxColumns; ++i) {
      gradient[i] =
          hn::IfThenElseZero(hn::And(overlaps, hn::IsFinite(gradient[i])), weight * gradient[i]);
    }
    return gradient;
  }

 private:
  // Of the part of a side that is inside the other box. The moment is about the side's middle.
  struct Side {
    V length;
    V moment;
  };

  // The other box's half sizes, along a side and across it.
  struct Limits {
    V along;
    V across;
  };

  HWY_INLINE V magnitude(PrismField field) const {
    return hn::Abs(own_[field]) + hn::Abs(other_[field]);
  }
  HWY_INLINE V smaller(PrismField field) const { return hn::Min(own_[field], other_[field]); }

  // Faces are flush if the rounding of the inputs explains their gap, unless that is a noticeable
  // part of a box.
  static HWY_INLINE V tolerance(V rounding, V half_size) {
    return hn::Min(rounding, half_size * all(0x1p-9));
  }

  // Of a face at `position`, in the direction that it faces, from the other box's middle.
  static HWY_INLINE V share_inside(V position, V limit, V flush) {
    return hn::IfThenElse(hn::Le(hn::Abs(position - limit), flush), all(0.5),
                          hn::IfThenElseZero(hn::Lt(position, limit), all(1)));
  }

  HWY_INLINE std::array<Side, 4> sides(V epsilon) const {
    const V flush = tolerance(epsilon * (magnitude(kX) + magnitude(kY) +
                                         all(4) * (magnitude(kHalfLength) + magnitude(kHalfWidth))),
                              hn::Min(smaller(kHalfLength), smaller(kHalfWidth)));

    // In the other box's frame, turned by the quarters that bring the yaws within 45 degrees.
    const auto crosswise = hn::Gt(hn::Abs(this->sin_), hn::Abs(this->cos_));
    const V cos_or_sin = hn::IfThenElse(crosswise, this->sin_, this->cos_);
    const V sign = hn::IfThenElse(hn::Lt(cos_or_sin, all(0)), all(-1), all(1));
    const V cos = sign * cos_or_sin,
            sin = sign * hn::IfThenElse(crosswise, hn::Neg(this->cos_), this->sin_);
    const V x = sign * hn::IfThenElse(crosswise, this->y_, this->x_),
            y = sign * hn::IfThenElse(crosswise, hn::Neg(this->x_), this->y_);
    const V half_x = hn::IfThenElse(crosswise, other_[kHalfWidth], other_[kHalfLength]),
            half_y = hn::IfThenElse(crosswise, other_[kHalfLength], other_[kHalfWidth]);

    // A half turn of both boxes makes the back the front, and the right the left.
    const V length = own_[kHalfLength], width = own_[kHalfWidth], secant = all(1) / cos;
    const Limits ends{half_y, half_x}, flanks{half_x, half_y};
    return {clip(length * sin + y, length * cos + x, width, secant, hn::Neg(sin), ends, flush),
            clip(length * sin - y, length * cos - x, width, secant, hn::Neg(sin), ends, flush),
            clip(x - width * sin, width * cos + y, length, secant, sin, flanks, flush),
            clip(hn::Neg(x) - width * sin, width * cos - y, length, secant, sin, flanks, flush)};
  }

  // The side is (along + t / secant, across + t slope) for |t| <= half, and faces toward +across.
  static HWY_INLINE Side clip(V along, V across, V half, V secant, V slope, const Limits& limits,
                              V flush) {
    const V first = hn::Max(hn::Neg(half), hn::Neg(limits.along + along) * secant);
    const V last = hn::Min(half, (limits.along - along) * secant);
    const V span = positive(last - first), middle = (first + last) * all(0.5);
    const V centre = across + middle * slope, spread = hn::Abs(slope) * span * all(0.5);
    const V below = fraction(spread - centre - limits.across, spread + spread),
            above = fraction(spread + centre - limits.across, spread + spread);

    // Back to back, the boxes only touch.
    const auto is_flush = hn::Le(hn::Abs(hn::Abs(centre) - limits.across) + spread, flush);
    const V share = hn::IfThenElse(is_flush, hn::IfThenElseZero(hn::Gt(centre, all(0)), all(0.5)),
                                   positive(all(1) - below - above));
    const V shift = hn::IfThenElse(hn::Lt(slope, all(0)), above - below, below - above);
    return {share * span,
            share * span * (middle + hn::IfThenZeroElse(is_flush, shift * span * all(0.5)))};
  }

  const Prism<V>& own_;
  const Prism<V>& other_;
};

}  // namespace voxops::geometry::boxes::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
