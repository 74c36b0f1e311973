#include "runtime/cuda/row_sums.h"

#include <array>
#include <cmath>

namespace voxops::cuda {
namespace {

template <class Key>
struct Job {
  const Key* cells;  // sorted
  const Key* entries;
  int64_t count;
  Key dropped;
  Addends addends;
  Table sums;
  Groups groups;
};

// Where the run of equal cells that starts at `begin` ends. Most are short, so this gallops.
template <class Key>
__device__ int64_t end_of_run(const Job<Key>& job, int64_t begin) {
  const Key cell = job.cells[begin];
  const auto belongs = [&](int64_t i) { return i < job.count && job.cells[i] == cell; };
  int64_t last = begin, step = 1;
  for (; belongs(last + step); step *= 2) last += step;
  for (step /= 2; step > 0; step /= 2) {
    if (belongs(last + step)) last += step;
  }
  return last + 1;
}

// A group's lanes take kWidth columns each.
template <class T, int kWidth, class Key>
__device__ void add_run(const Job<Key>& job, int64_t begin) {
  using R = Real<T>;
  const Addends& addends = job.addends;
  const auto* weights = static_cast<const R*>(addends.weights);
  const int64_t end = end_of_run(job, begin);
  const Row to(job.sums, 0, static_cast<int64_t>(job.cells[begin]));
  for (int64_t c = int64_t{job.groups.lane()} * kWidth; c < job.sums.columns();
       c += int64_t{job.groups.lanes()} * kWidth) {
    std::array<R, kWidth> sums;
    for (int i = 0; i < kWidth; ++i) sums[i] = to.template read<R>(c + i);
#pragma unroll 4
    for (int64_t place = begin; place < end; ++place) {
      const auto entry = static_cast<int64_t>(job.entries[place]);
      const Row from(addends.rows, 0, addends.first_row + (entry >> addends.shift));
      const auto pack = load_pack<kWidth>(from.template at<T>(c));
      const R weight = weights == nullptr ? 1 : weights[entry];
      for (int i = 0; i < kWidth; ++i) sums[i] = std::fma(weight, widen(pack.values[i]), sums[i]);
    }
    for (int i = 0; i < kWidth; ++i) to.write(c + i, sums[i]);
  }
}

// A warp looks at 32 entries, and deals the runs that start among them out to its groups.
template <class T, int kWidth, class Key>
__global__ void add_runs(const __grid_constant__ Job<Key> job) {
  const int in_warp = thread_in_block() % kWarp;
  const int groups = kWarp / job.groups.lanes();
  for_each_task(ceil_div(job.count, kBlock), [&](int64_t task) {
    const int64_t own = task * kBlock + thread_in_block();
    const bool starts = own < job.count && job.cells[own] != job.dropped &&
                        (own == 0 || job.cells[own - 1] != job.cells[own]);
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
  launch(context, job.addends.packed ? add_runs<T, kPacked<T>, Key> : add_runs<T, 1, Key>,
         ceil_div(job.count, kBlock), job);
}

}  // namespace

void RowSums::add(const Addends& addends, const Table& sums) const {
  if (sums.elements() == 0) return;
  const DType dtype = addends.rows.dtype();
  const Groups groups(addends.packed ? sums.columns() * size_of(dtype) / kPackBytes
                                     : sums.columns());
  with_key_type([&]<class Key>(Key) {
    const Job<Key> job{part<Key>(kSortedCells),
                       part<Key>(kSortedEntries),
                       entries_,
                       static_cast<Key>(cells_),
                       addends,
                       sums,
                       groups};
    with_float_type(dtype, [&]<class T>(T) { add_as<T>(job, context_); });
  });
}

}  // namespace voxops::cuda
