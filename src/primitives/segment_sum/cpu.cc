#include "primitives/segment_sum/cpu.h"

#include <algorithm>
#include <bit>

#include "cpu/isa.h"
#include "cpu/stream.h"
#include "cpu/table_io.h"
#include "primitives/sort/cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/segment_sum/cpu.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::segment_sum::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

// Whole vectors, then a half, a quarter and so on.
template <class D, class T>
HWY_INLINE void add_row(D d, const T* row, int64_t count, Real<T>* sums) {
  int64_t i = 0;
  for (; i + kLanes<D> <= count; i += kLanes<D>) {
    hn::StoreU(hn::LoadU(d, sums + i) + load(d, row + i), d, sums + i);
  }
  if constexpr (kLanes<D> > 1) {
    if (i < count) add_row(hn::Half<D>(), row + i, count - i, sums + i);
  }
}

template <class T>
void add_rows_as(const T* rows, int64_t stride, int64_t columns,
                 std::span<const CpuSegmentSum::Entry> entries, Real<T>* sums) {
  // The hardware cannot predict the next row. About 8 KiB in flight hides memory's latency.
  const int64_t prefetched = std::min<int64_t>(columns, 1024 / sizeof(T));
  const size_t ahead = std::min<size_t>(8192 / (prefetched * sizeof(T)), 32);
  const auto row_of = [&](size_t i) {
    return rows + static_cast<int64_t>(entries[i] >> CpuSegmentSum::kOffsetBits) * stride;
  };
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i + ahead < entries.size()) prefetch(row_of(i + ahead), prefetched);
    const auto offset = static_cast<uint16_t>(entries[i]);
    add_row(hn::ScalableTag<Real<T>>(), row_of(i), columns, sums + offset * columns);
  }
}

void add_rows(const DenseRows& rows, int64_t batch, std::span<const CpuSegmentSum::Entry> entries,
              void* sums) {
  with_float_type(rows.dtype(), [&]<class T>(T) {
    add_rows_as(rows.first<T>(batch), rows.stride(), rows.columns(), entries,
                static_cast<Real<T>*>(sums));
  });
}

}  // namespace
}  // namespace voxops::primitives::segment_sum::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::primitives::segment_sum {
namespace {

using namespace cpu;

constexpr int64_t kCachedSums = int64_t{1} << 15;
static_assert(kCachedSums <= int64_t{1} << CpuSegmentSum::kOffsetBits);

// A power of two. Rows often crowd into few segments, so load balance needs many buckets.
int64_t segments_per_bucket(const CpuSegmentSum::Sizes& sizes, const Team& team) {
  const int64_t for_cache = kCachedSums / std::max<int64_t>(sizes.columns, 1);
  const int64_t for_threads = sizes.batches * sizes.segments / (4 * team.tasks_wanted());
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::max<int64_t>(std::min(for_cache, for_threads), 1)));
}

}  // namespace

CpuSegmentSum::CpuSegmentSum(const Sizes& sizes, const FindSegments& find_segments,
                             const Context& context)
    : context_(context),
      team_(context,
            sizes.batches * (sizes.rows * (4 + sizes.columns) + sizes.segments * sizes.columns)),
      buckets_{sizes.segments, segments_per_bucket(sizes, team_)},
      bucket_ends_(context, sizes.batches, buckets_.count()),
      entries_(context, sizes.batches, sizes.rows) {
  const int shift = std::countr_zero<uint64_t>(buckets_.step);
  const Scratch<int64_t> segments(context, sizes.batches, sizes.rows);

  // Calls `visit(row, segment, cursor)` for each row that has a segment.
  const auto for_each_kept = [&](int64_t batch, Range rows, int64_t* cursors, const auto& visit) {
    const int64_t* segment = segments.row(batch);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      if (segment[row] != kNoSegment) visit(row, segment[row], cursors[segment[row] >> shift]);
    }
  };
  sort::counting_sort<int64_t>(
      {sizes.batches, sizes.rows, buckets_.count()}, team_, context,
      [&](int64_t batch, Range rows, int64_t* counts) {
        find_segments(batch, rows, segments.row(batch) + rows.begin);
        for_each_kept(batch, rows, counts,
                      [](int64_t /*row*/, int64_t /*segment*/, int64_t& count) { ++count; });
      },
      [&](int64_t batch, int64_t index, int64_t end) { bucket_ends_.row(batch)[index] = end; },
      [&](int64_t batch, Range rows, int64_t* cursors) {
        for_each_kept(batch, rows, cursors,
                      [entries = entries_.row(batch), mask = buckets_.step - 1](
                          int64_t row, int64_t segment, int64_t& cursor) {
                        entries[cursor++] = row << kOffsetBits | (segment & mask);
                      });
      });
}

std::span<const CpuSegmentSum::Entry> CpuSegmentSum::bucket(int64_t batch, int64_t index) const {
  const int64_t* ends = bucket_ends_.row(batch);
  return {entries_.row(batch) + (index == 0 ? 0 : ends[index - 1]),
          entries_.row(batch) + ends[index]};
}

void CpuSegmentSum::sum(const DenseRows& rows, const Table& sums) const {
  if (sums.elements() == 0) return;
  with_real_type(sums.dtype(), [&]<class R>(R) {
    const bool in_place = can_write_in_place(sums, kDType<R>);
    const Scratch<R> unrounded(context_, in_place ? 0 : team_.size(),
                               buckets_.step * sums.columns());
    team_.for_each(sums.batches() * buckets_.count(), [&](int64_t task, int thread) {
      const int64_t batch = task / buckets_.count();
      const Range segments = buckets_[task % buckets_.count()];
      R* own =
          in_place ? static_cast<R*>(sums.at(batch, segments.begin).data) : unrounded.row(thread);
      std::fill_n(own, segments.size() * sums.columns(), R{0});
      VOXOPS_DISPATCH(add_rows)(rows, batch, bucket(batch, task % buckets_.count()), own);
      if (!in_place) {
        write_tile(sums, batch, segments, {0, sums.columns()}, row_major(own, sums.columns()));
      }
    });
  });
}

}  // namespace voxops::primitives::segment_sum
#endif
