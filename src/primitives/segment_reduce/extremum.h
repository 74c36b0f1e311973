// Which end of a segment's values is wanted.
#pragma once

#include <cstdint>

namespace voxops::primitives::segment_reduce {

// The first of equal rows wins, and so does the first NaN. An empty segment gives 0, from row -1.
enum class Extremum : int8_t { kMin = -1, kMax = 1 };

}  // namespace voxops::primitives::segment_reduce
