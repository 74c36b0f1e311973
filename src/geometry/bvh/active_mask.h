// Which points of a BVH are still active, so that a search can skip subtrees that have none.
#pragma once

#include <algorithm>
#include <cstdint>

#include "geometry/bvh/bvh.h"

namespace voxops::geometry::bvh {

// A bit for each point, and one for each child that has an active point below it.
class ActiveMask {
 public:
  static int64_t words(const BvhShape& shape) { return shape.leaves() + shape.nodes(); }

  // Starts with no point active.
  ActiveMask(const BvhShape& shape, uint16_t* words) : shape_(shape), words_(words) {
    std::fill_n(words, ActiveMask::words(shape), 0);
  }

  uint32_t points(int64_t leaf) const { return words_[leaf]; }
  uint32_t children(int level, int64_t index) const { return word(level, index); }

  void flip(int64_t slot) { set(slot / kFanout, points(slot / kFanout) ^ 1U << slot % kFanout); }

  void set(int64_t leaf, uint32_t points) {
    words_[leaf] = points;
    bool any = points != 0;
    for (int level = 0; level <= shape_.top(); ++level, leaf >>= kFanoutBits) {
      uint16_t& children = word(level, leaf >> kFanoutBits);
      const uint32_t bit = 1U << (leaf & (kFanout - 1));
      if (any == ((children & bit) != 0)) return;
      children ^= bit;
      any = children != 0;
    }
  }

 private:
  uint16_t& word(int level, int64_t index) const {
    return words_[shape_.leaves() + shape_.node_offset(level, index)];
  }

  BvhShape shape_;
  uint16_t* words_;
};

}  // namespace voxops::geometry::bvh
