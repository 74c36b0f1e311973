// How the CPU kernels cut up samples and channels.
#pragma once

#include <cstdint>

#include "primitives/taps/tile.h"

namespace voxops::ops::sampling::grid_sample3d {

using primitives::taps::kTile;

// Channels are taken in blocks as wide as one of these, at most a cache line of float32.
inline constexpr int64_t kMinBlock = 4;
inline constexpr int64_t kMaxBlock = 16;

constexpr int64_t width_holding(int64_t channels) {
  if (channels == 1) return 1;
  if (channels <= kMinBlock) return kMinBlock;
  return channels <= 8 ? 8 : kMaxBlock;
}

// Calls `visit.operator()<width>()`.
template <class Visit>
void with_block_width(int64_t width, const Visit& visit) {
  switch (width) {
    case 1: return visit.template operator()<1>();
    case kMinBlock: return visit.template operator()<kMinBlock>();
    case 8: return visit.template operator()<8>();
    default: return visit.template operator()<kMaxBlock>();
  }
}

}  // namespace voxops::ops::sampling::grid_sample3d
