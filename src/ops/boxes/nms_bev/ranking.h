// The order of the boxes by score, and by label, on the CPU.
#pragma once

#include <cstdint>

#include "base/scratch.h"
#include "tensor/table.h"

namespace voxops::ops::boxes::nms_bev {

struct Keyed {
  uint64_t key;
  int64_t value;
};

// The values are the boxes' indices, best first. A box's place among them is its rank.
Scratch<Keyed> rank_by_score(const ConstTable& scores, const Context& context);

// The keys are the labels, with equal ones adjacent, and the values are ranks.
Scratch<Keyed> group_by_label(const ConstTable& labels, const Keyed* ranking,
                              const Context& context);

}  // namespace voxops::ops::boxes::nms_bev
