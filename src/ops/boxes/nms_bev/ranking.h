// The order of the boxes by score, and by label, on the CPU.
#pragma once

#include <array>
#include <cstdint>

#include "base/scratch.h"
#include "primitives/sort/cpu.h"
#include "tensor/table.h"

namespace voxops::ops::boxes::nms_bev {

using primitives::sort::Keyed;

// The values are the boxes' indices, best first.
Scratch<Keyed> sort_by_score(const ConstTable& scores, const Context& context);

// The same values, a few labels at a time so that their boxes stay in cache. Each label's are still
// best first. A box's place among them is its rank.
Scratch<Keyed> rank_boxes(const ConstTable& labels, const Keyed* by_score, const Context& context);

// For each place in an `order` of the boxes.
struct Labelled {
  int64_t place;
  std::array<int32_t, 2> label_slots;  // where those with its label begin and end in the result
};

// With equal labels adjacent.
Scratch<Labelled> group_by_label(const ConstTable& labels, const Keyed* order,
                                 const Context& context);

}  // namespace voxops::ops::boxes::nms_bev
