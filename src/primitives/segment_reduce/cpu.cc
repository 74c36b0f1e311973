#include "primitives/segment_reduce/cpu.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/isa.h"
#include "cpu/row_tiles.h"
#include "primitives/sort/cpu.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/segment_reduce/cpu.cc"
#include <hwy/foreach_target.h>

#include "primitives/segment_reduce/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::segment_reduce::HWY_NAMESPACE {
namespace {

using Entries = std::span<const CpuSegmentReduce::Entry>;

// Calls `visit(row, its index, its segment's offset in the bucket)` for each entry.
template <class T, class Visit>
HWY_INLINE void for_each_row(const DenseRows& rows, int64_t batch, Entries entries,
                             const Visit& visit) {
  // The hardware cannot predict the next row. About 8 KiB in flight hides memory's latency.
  const int64_t prefetched = std::min<int64_t>(rows.columns(), 1024 / sizeof(T));
  const size_t ahead = std::min<size_t>(8192 / (prefetched * sizeof(T)), 32);
  const T* first = rows.first<T>(batch);
  const int64_t stride = rows.stride();
  const auto index_of = [&](size_t i) {
    return static_cast<int64_t>(entries[i] >> CpuSegmentReduce::kOffsetBits);
  };
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i + ahead < entries.size()) prefetch(first + index_of(i + ahead) * stride, prefetched);
    visit(first + index_of(i) * stride, index_of(i), static_cast<uint16_t>(entries[i]));
  }
}

template <class T>
void add_rows(const DenseRows& rows, int64_t batch, Entries entries, void* sums) {
  const int64_t columns = rows.columns();
  for_each_row<T>(rows, batch, entries, [=](const T* row, int64_t, int64_t offset) HWY_ATTR {
    add_row(row, columns, static_cast<Real<T>*>(sums) + offset * columns);
  });
}

// `seen` has a flag for each segment, and starts clear.
template <class T>
void offer_rows(Extremum which, const DenseRows& rows, int64_t batch, Entries entries, void* best,
                int64_t* winners, bool* seen) {
  const Leaders<Real<T>> leaders{static_cast<Real<T>*>(best), winners, rows.columns()};
  for_each_row<T>(rows, batch, entries, [=](const T* row, int64_t index, int64_t offset) HWY_ATTR {
    leaders[offset].offer(which, row, index, !std::exchange(seen[offset], true));
  });
}

}  // namespace
}  // namespace voxops::primitives::segment_reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::primitives::segment_reduce {
namespace {

using namespace cpu;

constexpr int64_t kCachedSums = int64_t{1} << 15;
static_assert(kCachedSums <= int64_t{1} << CpuSegmentReduce::kOffsetBits);

auto add_rows_of(DType dtype) {
  return with_float_type(dtype, []<class T>(T) { return VOXOPS_DISPATCH(add_rows<T>); });
}

// A power of two. Rows often crowd into few segments, so load balance needs many buckets.
int64_t segments_per_bucket(const CpuSegmentReduce::Sizes& sizes, const Team& team) {
  const int64_t for_cache = kCachedSums / std::max<int64_t>(sizes.columns, 1);
  const int64_t for_threads = sizes.batches * sizes.segments / (4 * team.tasks_wanted());
  return static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::max<int64_t>(std::min(for_cache, for_threads), 1)));
}

}  // namespace

CpuSegmentReduce::CpuSegmentReduce(const Sizes& sizes, const FindSegments& find_segments,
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

std::span<const CpuSegmentReduce::Entry> CpuSegmentReduce::bucket(int64_t batch,
                                                                  int64_t index) const {
  const int64_t* ends = bucket_ends_.row(batch);
  return {entries_.row(batch) + (index == 0 ? 0 : ends[index - 1]),
          entries_.row(batch) + ends[index]};
}

template <class Fill>
void CpuSegmentReduce::for_each_bucket(const Table& results, const Fill& fill) const {
  if (results.elements() == 0) return;
  with_real_type(results.dtype(), [&]<class R>(R) {
    fill_row_tiles<R>(results, buckets_.step, team_, context_,
                      [&](int64_t batch, Range segments, R* values, int thread) {
                        fill(batch, segments, bucket(batch, segments.begin / buckets_.step), values,
                             thread);
                      });
  });
}

void CpuSegmentReduce::sum(const DenseRows& rows, const Table& results) const {
  const auto add = add_rows_of(rows.dtype());
  for_each_bucket(results, [&](int64_t batch, Range, auto entries, void* sums, int /*thread*/) {
    add(rows, batch, entries, sums);
  });
}

void CpuSegmentReduce::mean(const DenseRows& rows, const Table& results) const {
  const auto add = add_rows_of(rows.dtype());
  const Scratch<int64_t> all_counts(context_, team_.size(), buckets_.step);
  for_each_bucket(results,
                  [&]<class R>(int64_t batch, Range segments, auto entries, R* sums, int thread) {
                    add(rows, batch, entries, sums);
                    const std::span counts(all_counts.row(thread), segments.size());
                    std::ranges::fill(counts, 0);
                    for (const Entry entry : entries) ++counts[static_cast<uint16_t>(entry)];
                    for (const int64_t count : counts) {
                      const auto divisor = static_cast<R>(std::max<int64_t>(count, 1));
                      for (int64_t c = 0; c < rows.columns(); ++c) *sums++ /= divisor;
                    }
                  });
}

void CpuSegmentReduce::extremum(Extremum which, const DenseRows& rows, const Table& results,
                                int64_t* winners) const {
  const auto offer =
      with_float_type(rows.dtype(), []<class T>(T) { return VOXOPS_DISPATCH(offer_rows<T>); });
  const Scratch<bool> seen(context_, team_.size(), buckets_.step);
  for_each_bucket(results,
                  [&](int64_t batch, Range segments, auto entries, void* best, int thread) {
                    int64_t* own = winners;
                    if (winners != nullptr) {
                      own += (batch * results.rows() + segments.begin) * results.columns();
                      std::fill_n(own, segments.size() * results.columns(), -1);
                    }
                    std::fill_n(seen.row(thread), segments.size(), false);
                    offer(which, rows, batch, entries, best, own, seen.row(thread));
                  });
}

}  // namespace voxops::primitives::segment_reduce
#endif
