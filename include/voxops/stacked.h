// Clouds of different sizes, for the functions whose names end in `_stacked`.
#pragma once

#include "voxops/view.h"

namespace voxops {

// Cloud b is rows `offsets[b]` up to `offsets[b + 1]`. An index in a result is one of these rows.
// Where a dense batch gives index 0 for nothing found, a stack gives the cloud's first row, or 0 if
// the cloud is empty.
//
// On CUDA, where a check would mean waiting, wrong offsets give unspecified results, but no access
// out of bounds.
struct Stacked {
  ConstView rows;     // (N, F), with N < 2^31 - 1
  ConstView offsets;  // (B + 1), int32 or int64: never falling, from 0 to N
};

}  // namespace voxops
