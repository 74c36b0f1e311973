// Segment sum, mean, max and min on CUDA. A stable sort fixes the order of each segment's entries,
// so there are no atomics, and results are deterministic.
#pragma once

#include <cstdint>

#include "base/divisor.h"
#include "cuda/elements.h"
#include "primitives/segment_reduce/extremum.h"
#include "primitives/sort/cuda.h"
#include "tensor/table.h"

namespace voxops::primitives::segment_reduce {

// A longer segment is summed in pieces of this many entries, counted from its own start, so that
// its bits depend on no other segment.
inline constexpr int64_t kPiece = 128;

// Entry e stands for row e >> `shift` of `rows`, times `weights[e]` if there are weights.
struct Addends {
  ConstTable rows;  // of one batch element
  int shift = 0;
  const void* weights = nullptr;  // in the type that arithmetic is done in
  int64_t first_row = 0;
};

class CudaSegmentReduce {
 public:
  // `segment_of(entry)` runs on the device. An entry whose segment is negative is skipped.
  template <class SegmentOf>
  CudaSegmentReduce(int64_t entries, int64_t segments, const SegmentOf& segment_of,
                    const Context& context)
      : context_(context), sorted_(entries, segments, segment_of, context) {}

  // Adds to `sums`, which has one batch element, with a row for each segment.
  void add(const Addends& addends, const Table& sums) const;

  // These overwrite `results`, and entry e is row e of `rows`. An empty segment gives 0.
  void mean(const ConstTable& rows, const Table& results) const;
  // `winners`, if not null, gets the row that each value came from: contiguous, as the results.
  void extremum(Extremum which, const ConstTable& rows, const Table& results,
                int64_t* winners) const;

 private:
  const Context& context_;
  sort::SortByKey sorted_;
};

// Segments from a table of indices, where each batch element has `per_batch` indices into
// `segments` segments of its own. An index out of range is skipped.
struct SegmentByIndex {
  ConstTable indices;  // of one batch element and one column
  Divisor per_batch;
  int64_t segments;

  __device__ int64_t operator()(int64_t entry) const {
    const int64_t index = cuda::Row(indices, 0, entry).read_index(0);
    return index >= 0 && index < segments ? entry / per_batch * segments + index : -1;
  }
};

}  // namespace voxops::primitives::segment_reduce
