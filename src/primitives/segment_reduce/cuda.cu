// Segment mean, max and min.
#include "primitives/segment_reduce/cuda.h"

#include "primitives/segment_reduce/extremum-inl.h"

namespace voxops::primitives::segment_reduce {
namespace {

using namespace HWY_NAMESPACE;
using namespace sort;

template <class Key>
struct Job {
  SortedPairs<Key> sorted;
  ConstTable rows;
  Table results;
  LaneGroups groups;
};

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
    if (winners != nullptr) winners[output] = winner;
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
        reducer.take(Row(job.rows, 0, row).template read<R>(c), row);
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
    const Job<Key> job{sorted, rows, results, LaneGroups(results.columns())};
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

}  // namespace voxops::primitives::segment_reduce
