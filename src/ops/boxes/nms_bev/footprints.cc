// Each label's boxes are split into classes of size, and each class as in a k-d tree, with the cuts
// where the BVH's nodes meet.
#include "ops/boxes/nms_bev/footprints.h"

#include <bit>
#include <limits>
#include <span>

#include "cpu/team.h"
#include "geometry/boxes/cpu_prisms.h"
#include "geometry/bvh/bvh.h"

namespace voxops::ops::boxes::nms_bev {
namespace {

using geometry::bvh::kFanout;

// Of a class's greatest length to its least, and of its widths. Without classes, a few large boxes
// would widen the bounds of most nodes.
constexpr double kSizeRatio = 16;

// A task splits a larger part once, and a smaller one all the way.
constexpr int64_t kPartOfATask = 2048;

struct alignas(16) Part {
  int32_t begin;
  int32_t end;
  bool in_one_class;

  bool needs_split() const { return end - begin > 1 && begin / kFanout != (end - 1) / kFanout; }
};

struct Extremes {
  // Of every `step`-th box.
  Extremes(std::span<const Footprint> boxes, size_t step) {
    least.fill(std::numeric_limits<double>::infinity());
    most.fill(-std::numeric_limits<double>::infinity());
    for (size_t i = 0; i < boxes.size(); i += step) {
      for (int field = 0; field < kFootprintFields; ++field) {
        least[field] = std::min(least[field], boxes[i][field]);
        most[field] = std::max(most[field], boxes[i][field]);
      }
    }
  }

  std::array<double, kFootprintFields> least;
  std::array<double, kFootprintFields> most;
};

// The field whose spread moves a box's outline furthest, in units of the box. A sample is enough,
// and is seldom misled by an outlier.
int widest_field(std::span<const Footprint> boxes) {
  const auto [least, most] = Extremes(boxes, 1 + boxes.size() / 16);
  const double length = most[kHalfLength], width = most[kHalfWidth];
  const double cos = most[kCos], sin = std::max(most[kSin], -least[kSin]);
  // Place counts double, as only it is tested in a search's first steps.
  std::array<double, kFootprintFields> spreads{2 * (cos / length + sin / width),
                                               2 * (sin / length + cos / width),
                                               1 / length,
                                               1 / width,
                                               length / width / 2,
                                               length / width / 2};
  for (int field = 0; field < kFootprintFields; ++field) {
    spreads[field] *= most[field] - least[field];
  }
  return static_cast<int>(std::ranges::max_element(spreads) - spreads.begin());
}

// Returns two smaller parts, of which either may be empty.
std::array<Part, 2> split(Footprint* footprints, Part part) {
  const std::span boxes(footprints + part.begin, footprints + part.end);
  const auto start_of_rest = [&](const auto& comes_first) {
    return static_cast<int32_t>(part.end - std::ranges::partition(boxes, comes_first).size());
  };
  if (!part.in_one_class) {
    const int32_t solid = start_of_rest([](const Footprint& box) { return box.is_solid(); });
    if (solid < part.end) return {{{part.begin, solid, false}, {}}};
    const auto [least, most] = Extremes(boxes, 1);
    for (const int size : {kHalfLength, kHalfWidth}) {
      if (most[size] <= kSizeRatio * least[size]) continue;
      const double middle = std::sqrt(least[size]) * std::sqrt(most[size]);
      const int32_t cut = start_of_rest([&](const Footprint& box) { return box[size] <= middle; });
      return {{{part.begin, cut, false}, {cut, part.end, false}}};
    }
  }
  // At the multiple of the highest power of two.
  const int shift = std::bit_width(static_cast<uint32_t>(part.begin ^ (part.end - 1))) - 1;
  const int32_t cut = (part.end - 1) >> shift << shift;
  const int field = widest_field(boxes);
  std::ranges::nth_element(boxes, boxes.begin() + (cut - part.begin), {},
                           [field](const Footprint& box) { return box[field]; });
  return {{{part.begin, cut, true}, {cut, part.end, true}}};
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the slots, or the range of sizes' exponents
void split_fully(Footprint* footprints, Part part) {
  if (!part.needs_split()) return;
  for (const Part half : split(footprints, part)) split_fully(footprints, half);
}

}  // namespace

Scratch<Footprint> arrange_footprints(const Job& job, const Keyed* ranking,
                                      const Context& context) {
  const int64_t count = job.boxes.rows();
  const Scratch<Labelled> grouped = group_by_label(job.labels, ranking, context);
  // A part that needs a split has a boundary between leaves to itself.
  const Scratch<Part> parts(context, count / kFanout), halves(context, count / kFanout * 2);
  int64_t waiting = 0;
  const auto add = [&](Part part) {
    if (part.needs_split()) parts[waiting++] = part;
  };
  for (int32_t begin = 0; begin < count; begin = grouped[begin].label_slots[1]) {
    add({begin, grouped[begin].label_slots[1], false});
  }

  Scratch<Footprint> footprints(context, count);
  const cpu::Team team(context, 64 * count);
  with_real_type(job.boxes.dtype(), [&]<class R>(R) {
    team.for_each(count, [&](int64_t slot, int /*thread*/) {
      const int64_t row = ranking[grouped[slot].place].value;
      footprints[slot] = {load_prism<R>(job.boxes, row, std::nullopt), grouped[slot]};
    });
  });

  while (waiting > 0) {
    team.for_each(waiting, [&](int64_t i, int /*thread*/) {
      std::array<Part, 2> left{};
      if (parts[i].end - parts[i].begin > kPartOfATask) {
        left = split(footprints.data(), parts[i]);
      } else {
        split_fully(footprints.data(), parts[i]);
      }
      std::ranges::copy(left, &halves[2 * i]);
    });
    std::ranges::for_each(std::span(halves.data(), 2 * std::exchange(waiting, 0)), add);
  }
  return footprints;
}

}  // namespace voxops::ops::boxes::nms_bev
