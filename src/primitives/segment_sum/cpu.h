// Segment sum on the CPU: adds each row to the segment that it names, in any order of segments,
// with no atomics and repeatable bits.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/range.h"
#include "base/scratch.h"
#include "cpu/dense_rows.h"
#include "cpu/team.h"
#include "tensor/table.h"

namespace voxops::primitives::segment_sum {

// Marks a row that is skipped.
inline constexpr int64_t kNoSegment = -1;

// Fills `segments` with the segment, or kNoSegment, of each of a batch element's `rows`. May throw.
using FindSegments = std::function<void(int64_t batch, Range rows, int64_t* segments)>;

// A counting sort puts the rows in buckets of adjacent segments. A task then owns a bucket, whose
// sums stay in cache, and adds to them in row order. One sort serves any number of sums.
class CpuSegmentSum {
 public:
  struct Sizes {
    int64_t batches;
    int64_t rows;
    int64_t segments;
    int64_t columns;  // the most that `sum` will be given
  };

  // row << kOffsetBits | the segment's offset within its bucket
  using Entry = uint64_t;
  static constexpr int kOffsetBits = 16;

  CpuSegmentSum(const Sizes& sizes, const FindSegments& find_segments, const Context& context);

  // Overwrites every row of `sums`, one for each segment.
  void sum(const cpu::DenseRows& rows, const Table& sums) const;

 private:
  std::span<const Entry> bucket(int64_t batch, int64_t index) const;

  const Context& context_;
  cpu::Team team_;
  Pieces buckets_;
  Scratch<int64_t> bucket_ends_;
  Scratch<Entry> entries_;
};

}  // namespace voxops::primitives::segment_sum
