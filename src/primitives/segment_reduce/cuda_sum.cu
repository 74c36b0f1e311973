// The segment sum. A group of lanes adds a piece of a segment, kWidth columns to a lane. The later
// pieces of long segments are added first, and each first piece's owner then adds up their sums.
#include <array>
#include <cmath>

#include "cuda/copy.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::primitives::segment_reduce {
namespace {

using namespace cuda;
using namespace sort;

template <class T, class Key>
struct Sum {
  SortedPairs<Key> sorted;
  PitchedRows<T> rows;
  int64_t first_row;
  int shift;
  const Real<T>* weights;
  Real<T>*
      partials;  // a row for every kPiece positions: no two later pieces start closer than that
  Table sums;
  LaneGroups groups;

  constexpr int64_t partial_rows() const { return ceil_div(sorted.count, kPiece); }

  __device__ Real<T>* partial_of(int64_t piece_begin) const {
    return partials + piece_begin / kPiece * sums.columns();
  }

  // Calls `visit(column)` for the first column of each of this lane's packs.
  template <int kWidth, class Visit>
  __device__ __forceinline__ void for_each_pack(const Visit& visit) const {
    for (int64_t column = int64_t{groups.lane()} * kWidth; column < sums.columns();
         column += int64_t{groups.lanes()} * kWidth) {
      visit(column);
    }
  }

  // Adds to `total` the piece that starts a range of sorted positions.
  template <int kWidth>
  __device__ __forceinline__ void add_piece(Range range, int64_t column,
                                            Pack<Real<T>, kWidth>& total) const {
    const PitchedRows<T> from = rows.from(0, column);
    const Key* entries = sorted.items + range.begin;
    const auto count = static_cast<int>(range.size() < kPiece ? range.size() : kPiece);
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
      const Key entry = entries[i];
      const auto pack = load_pack<kWidth>(from[first_row + static_cast<int64_t>(entry >> shift)]);
      const Real<T> weight = weights == nullptr ? 1 : weights[entry];
      for (int c = 0; c < kWidth; ++c) {
        total.values[c] = std::fma(weight, widen(pack.values[c]), total.values[c]);
      }
    }
  }
};

// A later piece that starts among kPiece positions belongs to the segment of the first of them.
template <class T, int kWidth, class Key>
__global__ void add_later_pieces(const __grid_constant__ Sum<T, Key> job) {
  job.groups.for_each(job.partial_rows(), [&](int64_t row) {
    const int64_t first = row * kPiece;
    const Key segment = job.sorted.keys[first];
    if (segment == job.sorted.dropped) return;
    const int64_t segment_begin = job.sorted.begin_of_run(first);
    const int64_t begin = segment_begin + round_up(first - segment_begin, kPiece);
    if (begin == segment_begin) return;
    const Range rest{begin, job.sorted.end_of(segment, begin)};
    if (rest.size() == 0) return;
    job.template for_each_pack<kWidth>([&](int64_t column) {
      Pack<Real<T>, kWidth> total{};
      job.add_piece(rest, column, total);
      store_pack(job.partial_of(begin) + column, total);
    });
  });
}

template <class T, int kWidth, class Key>
__device__ void add_segment(const Sum<T, Key>& job, int64_t begin) {
  using R = Real<T>;
  const Range all{begin, job.sorted.end_of_run(begin)};
  const Row to(job.sums, 0, static_cast<int64_t>(job.sorted.keys[begin]));
  job.template for_each_pack<kWidth>([&](int64_t column) {
    Pack<R, kWidth> total;
    for (int c = 0; c < kWidth; ++c) total.values[c] = to.template read<R>(column + c);
    job.add_piece(all, column, total);
    for (int64_t piece = begin + kPiece; piece < all.end; piece += kPiece) {
      const auto partial = load_pack<kWidth>(job.partial_of(piece) + column);
      for (int c = 0; c < kWidth; ++c) total.values[c] += partial.values[c];
    }
    for (int c = 0; c < kWidth; ++c) to.write(column + c, total.values[c]);
  });
}

// A warp looks at 32 sorted entries, and shares the segments that start there among its groups.
template <class T, int kWidth, class Key>
__global__ void add_segments(const __grid_constant__ Sum<T, Key> job) {
  const int in_warp = thread_in_block() % kWarp;
  const int groups = kWarp / job.groups.lanes();
  for_each_task(blocks_for(job.sorted.count), [&](int64_t task) {
    const int64_t own = task * kBlock + thread_in_block();
    unsigned starts = __ballot_sync(kWholeWarp, job.sorted.starts_run(own));
    for (int skip = job.groups.group() % groups;; skip = groups) {
      for (; skip > 0 && starts != 0; --skip) starts &= starts - 1;
      if (starts == 0) break;
      add_segment<T, kWidth>(job, own - in_warp + __ffs(static_cast<int>(starts)) - 1);
    }
  });
}

template <class T, int kWidth, class Key>
void add_as(const SortedPairs<Key>& sorted, const Addends& addends, const DenseRows& rows,
            const Table& sums, const Context& context) {
  const Scratch<Real<T>> partials(context, ceil_div(sorted.count, kPiece) * sums.columns());
  const Sum<T, Key> job{.sorted = sorted,
                        .rows = PitchedRows<T>(rows.table()),
                        .first_row = addends.first_row,
                        .shift = addends.shift,
                        .weights = static_cast<const Real<T>*>(addends.weights),
                        .partials = partials.data(),
                        .sums = sums,
                        .groups = LaneGroups(sums.columns() / kWidth)};
  launch(context, add_later_pieces<T, kWidth, Key>, job.groups.tasks(job.partial_rows()), job);
  launch(context, add_segments<T, kWidth, Key>, blocks_for(sorted.count), job);
}

}  // namespace

void CudaSegmentReduce::add(const Addends& addends, const Table& sums) const {
  if (sums.elements() == 0) return;
  const DenseRows rows(addends.rows, context_);
  sorted_.visit([&]<class Key>(const SortedPairs<Key>& sorted) {
    with_float_type(rows.table().dtype(), [&]<class T>(T) {
      const auto add = is_packed(rows.table()) ? add_as<T, kPacked<T>, Key> : add_as<T, 1, Key>;
      add(sorted, addends, rows, sums, context_);
    });
  });
}

}  // namespace voxops::primitives::segment_reduce
