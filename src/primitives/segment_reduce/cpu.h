// Segment sum, mean, max and min on the CPU. Each row names its segment, in any order. There are
// no atomics, and results are deterministic.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "base/range.h"
#include "base/scratch.h"
#include "cpu/dense_rows.h"
#include "cpu/team.h"
#include "primitives/segment_reduce/extremum.h"
#include "tensor/table.h"

namespace voxops::primitives::segment_reduce {

// Marks a row that is skipped.
inline constexpr int64_t kNoSegment = -1;

// Fills `segments` with the segment, or kNoSegment, of each of a batch element's `rows`. May throw.
using FindSegments = std::function<void(int64_t batch, Range rows, int64_t* segments)>;

// A counting sort puts the rows in buckets of adjacent segments. A task then owns a bucket, whose
// sums stay in cache, and takes its rows in order. One sort serves any number of reductions.
class CpuSegmentReduce {
 public:
  struct Sizes {
    int64_t batches;
    int64_t rows;
    int64_t segments;
    int64_t columns;  // the most that a reduction will be given
  };

  // row << kOffsetBits | the segment's offset within its bucket
  using Entry = uint64_t;
  static constexpr int kOffsetBits = 16;

  CpuSegmentReduce(const Sizes& sizes, const FindSegments& find_segments, const Context& context);

  // Each overwrites every row of `results`, one for each segment. An empty segment gives 0.
  void sum(const cpu::DenseRows& rows, const Table& results) const;
  void mean(const cpu::DenseRows& rows, const Table& results) const;
  // `winners`, if not null, gets the row that each value came from: contiguous, as the results.
  void extremum(Extremum which, const cpu::DenseRows& rows, const Table& results,
                int64_t* winners) const;

 private:
  // `fill(batch, segments, entries, values, thread)` gets the bucket's results as zeroed rows of
  // the type that arithmetic is done in.
  template <class Fill>
  void for_each_bucket(const Table& results, const Fill& fill) const;

  std::span<const Entry> bucket(int64_t batch, int64_t index) const;

  const Context& context_;
  cpu::Team team_;
  Pieces buckets_;
  Scratch<int64_t> bucket_ends_;
  Scratch<Entry> entries_;
};

}  // namespace voxops::primitives::segment_reduce
