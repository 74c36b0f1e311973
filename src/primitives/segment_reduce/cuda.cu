#include "primitives/segment_reduce/cuda.h"

#include <array>
#include <cmath>

#include "primitives/segment_reduce/extremum-inl.h"

namespace voxops::primitives::segment_reduce {
namespace {

using namespace HWY_NAMESPACE;
using namespace sort;

template <class Key>
struct Job {
  SortedPairs<Key> sorted;
  Addends addends;
  Table results;
  LaneGroups groups;
};

// A group's lanes take kWidth columns each.
template <class T, int kWidth, class Key>
__device__ void add_run(const Job<Key>& job, int64_t begin) {
  using R = Real<T>;
  const Addends& addends = job.addends;
  const auto* weights = static_cast<const R*>(addends.weights);
  const int64_t end = job.sorted.end_of_run(begin);
  const Row to(job.results, 0, static_cast<int64_t>(job.sorted.keys[begin]));
  for (int64_t c = int64_t{job.groups.lane()} * kWidth; c < job.results.columns();
       c += int64_t{job.groups.lanes()} * kWidth) {
    std::array<R, kWidth> sums;
    for (int i = 0; i < kWidth; ++i) sums[i] = to.template read<R>(c + i);
#pragma unroll 4
    for (int64_t position = begin; position < end; ++position) {
      const auto entry = static_cast<int64_t>(job.sorted.items[position]);
      const Row from(addends.rows, 0, addends.first_row + (entry >> addends.shift));
      const auto pack = load_pack<kWidth>(from.template at<T>(c));
      const R weight = weights == nullptr ? 1 : weights[entry];
      for (int i = 0; i < kWidth; ++i) sums[i] = std::fma(weight, widen(pack.values[i]), sums[i]);
    }
    for (int i = 0; i < kWidth; ++i) to.write(c + i, sums[i]);
  }
}

// A warp looks at 32 sorted entries, and shares the segments that start there among its groups.
template <class T, int kWidth, class Key>
__global__ void add_runs(const __grid_constant__ Job<Key> job) {
  const int in_warp = thread_in_block() % kWarp;
  const int groups = kWarp / job.groups.lanes();
  for_each_task(blocks_for(job.sorted.count), [&](int64_t task) {
    const int64_t own = task * kBlock + thread_in_block();
    const bool starts = job.sorted.starts_run(own);
    unsigned runs = __ballot_sync(kWholeWarp, starts);
    for (int skip = job.groups.group() % groups;; skip = groups) {
      for (; skip > 0 && runs != 0; --skip) runs &= runs - 1;
      if (runs == 0) break;
      add_run<T, kWidth>(job, own - in_warp + __ffs(static_cast<int>(runs)) - 1);
    }
  });
}

template <class T, class Key>
void add_as(const Job<Key>& job, const Context& context) {
  launch(context, is_packed(job.addends.rows) ? add_runs<T, kPacked<T>, Key> : add_runs<T, 1, Key>,
         blocks_for(job.sorted.count), job);
}

// Each reducer takes a segment's values in one column, in order, and then gives its result.

template <class R>
struct Mean {
  R sum = 0;

  __device__ void take(R value, int64_t /*row*/) { sum += value; }
  __device__ R finish(int64_t count, int64_t /*output*/) const {
    return sum / static_cast<R>(hn::Max<int64_t>(count, 1));
  }
};

template <class R>
struct Best {
  Extremum which;
  int64_t* winners;
  R best = 0;
  int64_t winner = -1;

  __device__ void take(R value, int64_t row) {
    if (winner >= 0 && !replaces(hn::ScalableTag<R>(), which, value, best)) return;
    best = value;
    winner = row;
  }
  __device__ R finish(int64_t /*count*/, int64_t output) const {
    winners[output] = winner;
    return best;
  }
};

// A group takes a segment, a column to a lane.
template <class R, class Key, class Reducer>
__global__ void reduce_segments(const __grid_constant__ Job<Key> job, Reducer initial) {
  job.groups.for_each(job.results.rows(), [&](int64_t segment) {
    const int64_t begin = segment == 0 ? 0 : job.sorted.end_of(static_cast<Key>(segment - 1), 0);
    const int64_t end = job.sorted.end_of(static_cast<Key>(segment), begin);
    for (int64_t c = job.groups.lane(); c < job.results.columns(); c += job.groups.lanes()) {
      Reducer reducer = initial;
      for (int64_t position = begin; position < end; ++position) {
        const auto row = static_cast<int64_t>(job.sorted.items[position]);
        reducer.take(Row(job.addends.rows, 0, row).template read<R>(c), row);
      }
      Row(job.results, 0, segment)
          .write(c, reducer.finish(end - begin, segment * job.results.columns() + c));
    }
  });
}

template <template <class> class Reducer, class... Options>
void reduce(const SortByKey& order, const ConstTable& rows, const Table& results,
            const Context& context, Options... options) {
  if (results.elements() == 0) return;
  order.visit([&]<class Key>(const SortedPairs<Key>& sorted) {
    const Job<Key> job{sorted, {rows}, results, LaneGroups(results.columns())};
    with_real_type(results.dtype(), [&]<class R>(R) {
      launch(context, reduce_segments<R, Key, Reducer<R>>, job.groups.tasks(results.rows()), job,
             Reducer<R>{options...});
    });
  });
}

}  // namespace

void CudaSegmentReduce::mean(const ConstTable& rows, const Table& results) const {
  reduce<Mean>(sorted_, rows, results, context_);
}

void CudaSegmentReduce::extremum(Extremum which, const ConstTable& rows, const Table& results,
                                 int64_t* winners) const {
  reduce<Best>(sorted_, rows, results, context_, which, winners);
}

void CudaSegmentReduce::add(const Addends& addends, const Table& sums) const {
  if (sums.elements() == 0) return;
  const DType dtype = addends.rows.dtype();
  const LaneGroups groups(is_packed(addends.rows) ? sums.columns() * size_of(dtype) / kPackBytes
                                                  : sums.columns());
  sorted_.visit([&]<class Key>(const SortedPairs<Key>& sorted) {
    const Job<Key> job{sorted, addends, sums, groups};
    with_float_type(dtype, [&]<class T>(T) { add_as<T>(job, context_); });
  });
}

}  // namespace voxops::primitives::segment_reduce
