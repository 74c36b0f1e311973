// How the rows that fall in one cell become one row.
#pragma once

#include <cstdint>

namespace voxops {

// Column by column. An empty cell gives 0. Of equal extremes the first row wins, and so does the
// first NaN; the winner takes the whole gradient.
enum class Reduction : uint8_t { kSum, kMean, kMax, kMin };

}  // namespace voxops
