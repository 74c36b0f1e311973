// How many samples the CPU kernels take at a time.
#pragma once

#include <cstdint>

namespace voxops::primitives::taps {

// Their taps are computed once, stay in L1, and serve every channel.
inline constexpr int64_t kTile = 256;

}  // namespace voxops::primitives::taps
