// The boxes in the order of the BVH's slots, where neighbours are alike in label, size, place and
// direction. The order decides how much a search can prune, and never what it finds.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <utility>

#include "base/scratch.h"
#include "geometry/boxes/prism.h"
#include "ops/boxes/nms_bev/kernels.h"
#include "ops/boxes/nms_bev/ranking.h"

namespace voxops::ops::boxes::nms_bev {

using namespace geometry::boxes;

// A prism's fields that are seen from above.
inline constexpr int kFootprintFields = kMiddle;

// A box, described so that its length is its longer side and its cosine is not negative. Boxes that
// overlap much then have close fields, however their yaws were given.
class Footprint {
 public:
  Footprint(const Prism<double>& prism, const Labelled& ranked)
      : rank_(static_cast<int32_t>(ranked.place)), label_slots_(ranked.label_slots) {
    std::copy_n(prism.begin(), kFootprintFields, fields_.begin());
    if (fields_[kHalfLength] < fields_[kHalfWidth]) turn(1);
    if (fields_[kCos] < 0) turn(2);
  }

  double operator[](int field) const { return fields_[field]; }
  int32_t rank() const { return rank_; }
  Range label_slots() const { return {label_slots_[0], label_slots_[1]}; }
  bool is_solid() const { return !std::isnan(fields_[kX]); }  // otherwise it overlaps nothing

  // As it was given, to the bit.
  Prism<double> prism() const {
    Footprint given = *this;
    given.turn(4 - quarters_);
    Prism<double> prism{};
    std::ranges::copy(given.fields_, prism.begin());
    prism[kHalfHeight] = kFlatHalfHeight;
    return prism;
  }

  // Half the sides of its axis-aligned bounding box, padded for rounding.
  std::array<double, 2> half_extents() const {
    const double cos = 1.001 * fields_[kCos], sin = 1.001 * std::abs(fields_[kSin]);
    return {fields_[kHalfLength] * cos + fields_[kHalfWidth] * sin,
            fields_[kHalfLength] * sin + fields_[kHalfWidth] * cos};
  }

 private:
  void turn(int quarters) {
    if ((quarters & 1) != 0) {
      std::swap(fields_[kHalfLength], fields_[kHalfWidth]);
      fields_[kCos] = -std::exchange(fields_[kSin], fields_[kCos]);
    }
    if ((quarters & 2) != 0) {
      fields_[kCos] = -fields_[kCos];
      fields_[kSin] = -fields_[kSin];
    }
    quarters_ += quarters;
  }

  std::array<double, kFootprintFields> fields_;
  int32_t rank_;
  int32_t quarters_ = 0;
  std::array<int32_t, 2> label_slots_;
};

Scratch<Footprint> arrange_footprints(const Job& job, const Keyed* ranking, const Context& context);

}  // namespace voxops::ops::boxes::nms_bev
