// Rules out a node's children by the sizes and directions of their boxes, as well as by place.
//
// Let boxes A and B have an IoU above t. On either axis of A, on which its half size is h:
//   - B reaches A, and B's centre is within h (1 - t) / t of A's, as B's chords shorten away from
//     its centre;
//   - more than t of B lies in a strip of A's size, and so also if the strip is centred on B.
// These hold with A and B swapped, and neither area is below t of the other. As t nears 1, they
// leave every field a range in proportion to 1 - t. Kept boxes differ from each other by that much,
// so few of them pass.
#if defined(VOXOPS_NMS_SHAPE_BOUNDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_NMS_SHAPE_BOUNDS_INL_H
#undef VOXOPS_NMS_SHAPE_BOUNDS_INL_H
#else
#define VOXOPS_NMS_SHAPE_BOUNDS_INL_H
#endif

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "geometry/bvh/node-inl.h"
#include "ops/boxes/nms_bev/footprints.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE {

using namespace geometry::bvh::HWY_NAMESPACE;

// The range of each field of the footprints below each child of a BVH's nodes.
class ShapeBounds {
 public:
  ShapeBounds(const BvhShape& shape, std::span<const Footprint> boxes, const Context& context)
      : shape_(shape), ranges_(context, shape.nodes(), 2 * kFanout * kFootprintFields) {
    for (int level = 0; level <= shape.top(); ++level) {
      // The boxes, or the places for children, that the level below has.
      const int64_t below = level == 0 ? std::ssize(boxes) : shape.nodes_on(level - 1) * kFanout;
      for (int64_t child = 0; child < shape.nodes_on(level) * kFanout; ++child) {
        fit(level, child, std::min(kFanout, below - child * kFanout), boxes);
      }
    }
  }

  // The children that may have a box whose IoU with `box` is above `iou`, by area alone.
  HWY_INLINE uint32_t bits_of_like_area(int level, int64_t index, const Footprint& box,
                                        double iou) const {
    const V area = all(box[kHalfLength] * box[kHalfWidth]);
    return node_bits<double>([&](D d, int64_t i) HWY_ATTR {
      const V low = hn::Load(d, least(level, index, kHalfLength) + i) *
                    hn::Load(d, least(level, index, kHalfWidth) + i);
      const V high = hn::Load(d, most(level, index, kHalfLength) + i) *
                     hn::Load(d, most(level, index, kHalfWidth) + i);
      return hn::Not(hn::Or(hn::Gt(all(iou) * low, area), hn::Gt(all(iou) * area, high)));
    });
  }

  // The same, by all the rules.
  HWY_NOINLINE uint32_t bits_alike(int level, int64_t index, const Footprint& box,
                                   double iou) const {
    return bits_of_like_area(level, index, box, iou) &
           node_bits<double>([&](D d, int64_t i) HWY_ATTR {
             const auto range = [&](int field) HWY_ATTR {
               return Interval{hn::Load(d, least(level, index, field) + i),
                               hn::Load(d, most(level, index, field) + i)};
             };
             const auto exactly = [&](int field) HWY_ATTR {
               return Interval{all(box[field]), all(box[field])};
             };
             const auto offset = [&](int field) HWY_ATTR {
               return Interval{range(field).least - all(box[field]),
                               range(field).most - all(box[field])};
             };
             const Shape own{exactly(kHalfLength), exactly(kHalfWidth),
                             direction(exactly(kCos), exactly(kSin))};
             const Shape others{range(kHalfLength), range(kHalfWidth),
                                direction(range(kCos), range(kSin))};
             const Vector between{Estimate(offset(kX), 0), Estimate(offset(kY), 0)};
             const auto turn = components(others.axis, own.axis);
             return hn::Not(hn::Or(rules_out(own, others, between, turn, iou),
                                   rules_out(others, own, between, turn, iou)));
           });
  }

 private:
  using D = NodeTag<double>;
  using V = hn::Vec<D>;

  struct Interval {
    V least;
    V most;
  };

  // An interval as its middle and radius, which are easier to multiply if signs vary.
  struct Estimate {
    HWY_INLINE Estimate(const Interval& of, double padding)
        : middle(of.least * all(0.5) + of.most * all(0.5)),
          radius(of.most * all(0.5) - of.least * all(0.5) + all(padding)) {}

    V middle;
    V radius;
  };

  using Vector = std::array<Estimate, 2>;

  struct Shape {
    Interval half_length;
    Interval half_width;
    Vector axis;
  };

  static HWY_INLINE V all(double value) { return hn::Set(D(), value); }

  // Every product below has a direction for a factor, so this padding covers all their rounding.
  static HWY_INLINE Vector direction(const Interval& cos, const Interval& sin) {
    return {Estimate(cos, 0x1p-48), Estimate(sin, 0x1p-48)};
  }

  // The magnitudes of a vector's components along `axis`, and across it.
  static HWY_INLINE std::array<Interval, 2> components(const Vector& vector, const Vector& axis) {
    const auto error = [](const Estimate& a, const Estimate& b) HWY_ATTR {
      return hn::Abs(a.middle) * b.radius + a.radius * (hn::Abs(b.middle) + b.radius);
    };
    const auto magnitude = [](V middle, V radius) HWY_ATTR {
      return Interval{hn::Max(hn::Abs(middle) - radius, all(0)), hn::Abs(middle) + radius};
    };
    const Estimate &x = vector[0], &y = vector[1], &cos = axis[0], &sin = axis[1];
    return {
        magnitude(x.middle * cos.middle + y.middle * sin.middle, error(x, cos) + error(y, sin)),
        magnitude(y.middle * cos.middle - x.middle * sin.middle, error(y, cos) + error(x, sin))};
  }

  // By a's axes. `turn` is the cosine and sine between the two. A NaN rules out nothing.
  static HWY_INLINE hn::Mask<D> rules_out(const Shape& a, const Shape& b, const Vector& between,
                                          const std::array<Interval, 2>& turn, double iou) {
    const V t = all(iou), spare = all(1 - iou), reach = all((1 - iou) / iou);
    const auto offset = components(between, a.axis);
    auto out = hn::MaskFalse(D());
    for (int axis = 0; axis < 2; ++axis) {
      const V half = axis == 0 ? a.half_length.most : a.half_width.most;
      const V extent =
          b.half_length.most * turn[axis].most + b.half_width.most * turn[1 - axis].most;
      out = hn::Or(out, hn::Gt(offset[axis].least, hn::Min(half + extent, half * reach)));

      // b's projection is a trapezoid. `tail` is its share beyond the strip, times 4 wide narrow.
      const V first = b.half_length.least * turn[axis].least,
              second = b.half_width.least * turn[1 - axis].least;
      const V wide = hn::Max(first, second), narrow = hn::Min(first, second);
      const V beyond = hn::Max(wide + narrow - half, all(0)),
              slope = hn::Min(beyond, narrow + narrow);
      const V tail = slope * (beyond + beyond - slope);
      out =
          hn::Or(out, hn::Or(hn::Gt(t * wide, half), hn::Gt(tail, all(4) * spare * wide * narrow)));
    }
    return out;
  }

  double* least(int level, int64_t index, int field) const {
    return ranges_.row(shape_.node_offset(level, index)) + 2 * kFanout * field;
  }
  double* most(int level, int64_t index, int field) const {
    return least(level, index, field) + kFanout;
  }

  // Encloses a child's `count` boxes or children, ignoring NaN.
  void fit(int level, int64_t child, int64_t count, std::span<const Footprint> boxes) const {
    for (int field = 0; field < kFootprintFields; ++field) {
      double low = std::numeric_limits<double>::infinity(), high = -low;
      for (int64_t i = 0; i < count; ++i) {
        low = std::min(low, level == 0 ? boxes[child * kFanout + i][field]
                                       : least(level - 1, child, field)[i]);
        high = std::max(high, level == 0 ? boxes[child * kFanout + i][field]
                                         : most(level - 1, child, field)[i]);
      }
      least(level, child / kFanout, field)[child % kFanout] = low;
      most(level, child / kFanout, field)[child % kFanout] = high;
    }
  }

  BvhShape shape_;
  Scratch<double> ranges_;  // a row for each node
};

}  // namespace voxops::ops::boxes::nms_bev::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
