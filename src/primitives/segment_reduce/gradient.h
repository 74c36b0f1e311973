// The backward pass of the segment reductions: each row collects from the segments that it is in.
#pragma once

#include <cstdint>

#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::primitives::segment_reduce {

struct Gradient {
  // Integers. Each batch element names one segment for every row, and one out of range is skipped.
  ConstTable segments;
  ConstTable of_results;             // a row for each segment
  const int64_t* counts = nullptr;   // of each segment's rows, for a mean
  const int64_t* winners = nullptr;  // contiguous and shaped as the results, for an extremum
  Table of_rows;                     // overwritten
};

void collect_on_cpu(const Gradient& gradient, const Context& context);
void collect_on_cuda(const Gradient& gradient, const Context& context);

}  // namespace voxops::primitives::segment_reduce
