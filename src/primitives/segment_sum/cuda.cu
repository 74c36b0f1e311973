#include "primitives/segment_sum/cuda.h"

#include <array>
#include <cmath>

namespace voxops::primitives::segment_sum {
namespace {

using namespace cuda;
using namespace sort;

template <class Key>
struct Job {
  SortedPairs<Key> sorted;
  Addends addends;
  Table sums;
  LaneGroups groups;
};

// A group's lanes take kWidth columns each.
template <class T, int kWidth, class Key>
__device__ void add_run(const Job<Key>& job, int64_t begin) {
  using R = Real<T>;
  const Addends& addends = job.addends;
  const auto* weights = static_cast<const R*>(addends.weights);
  const int64_t end = job.sorted.end_of_run(begin);
  const Row to(job.sums, 0, static_cast<int64_t>(job.sorted.keys[begin]));
  for (int64_t c = int64_t{job.groups.lane()} * kWidth; c < job.sums.columns();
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

}  // namespace

void CudaSegmentSum::add(const Addends& addends, const Table& sums) const {
  if (sums.elements() == 0) return;
  const DType dtype = addends.rows.dtype();
  const LaneGroups groups(is_packed(addends.rows) ? sums.columns() * size_of(dtype) / kPackBytes
                                                  : sums.columns());
  sorted_.visit([&]<class Key>(const SortedPairs<Key>& sorted) {
    const Job<Key> job{sorted, addends, sums, groups};
    with_float_type(dtype, [&]<class T>(T) { add_as<T>(job, context_); });
  });
}

}  // namespace voxops::primitives::segment_sum
