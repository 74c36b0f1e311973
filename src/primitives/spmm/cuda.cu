// A group of lanes owns a row of the pattern.
#include "primitives/spmm/spmm.h"

#include <array>
#include <cmath>

#include "base/divisor.h"
#include "cuda/copy.h"
#include "cuda/elements.h"
#include "cuda/launch.h"

namespace voxops::primitives::spmm {
namespace {

using namespace csr;
using namespace cuda;

template <class T>
struct Job {
  Job(const ConstCsr& pattern, const DenseRows& values_or_lhs, const DenseRows& dense,
      const Table& results, int64_t parts)
      : pattern(pattern),
        rows(pattern.rows()),
        values_or_lhs(values_or_lhs.table()),
        dense(dense.table()),
        ids(saturate_to_int32(pattern.nonzeros())),
        dense_rows(saturate_to_int32(dense.table().rows())),
        columns(dense.table().columns()),
        results(results),
        groups(parts) {}

  constexpr int64_t all_rows() const { return pattern.batches() * pattern.rows(); }
  constexpr bool is_sound(Entry entry) const { return entry.is_within(ids, dense_rows); }

  ConstCsr pattern;
  Divisor rows;
  PitchedRows<T>
      values_or_lhs;     // SpMM: the nonzeros' values. SDDMM: a row for each of the pattern's
  PitchedRows<T> dense;  // indexed by the entries' columns
  uint32_t ids;
  uint32_t dense_rows;
  int64_t columns;
  Table results;
  LaneGroups groups;
};

template <class T, int kWidth>
__device__ std::array<Real<T>, kWidth> sum_row(const Job<T>& job, int64_t batch, Range range,
                                               int64_t column) {
  const PitchedRows<T> values = job.values_or_lhs.from(batch, 0),
                       dense = job.dense.from(batch, column);
  const Entry* entries = job.pattern.entries(batch) + range.begin;
  const auto count = static_cast<uint32_t>(range.size());
  std::array<Real<T>, kWidth> sums{};
  for (uint32_t first = 0; first < count; first += kInFlight) {
    // No branches, so that the loads overlap: an entry that does not count reads row 0.
    std::array<bool, kInFlight> counts;
    std::array<T, kInFlight> weights;
    std::array<Pack<T, kWidth>, kInFlight> packs;
    for (int i = 0; i < kInFlight; ++i) {
      const Entry entry = entries[first + i < count ? first + i : first];
      counts[i] = job.is_sound(entry) && first + i < count;
      weights[i] = *values[static_cast<uint32_t>(counts[i] ? entry.id : 0)];
      packs[i] = load_pack<kWidth>(dense[static_cast<uint32_t>(counts[i] ? entry.column : 0)]);
    }
    for (int i = 0; i < kInFlight; ++i) {
      for (int c = 0; c < kWidth; ++c) {
        const Real<T> sum = std::fma(widen(weights[i]), widen(packs[i].values[c]), sums[c]);
        sums[c] = counts[i] ? sum : sums[c];
      }
    }
  }
  return sums;
}

// A lane takes kWidth columns.
template <class T, int kWidth>
__global__ void sum_rows(const __grid_constant__ Job<T> job) {
  job.groups.for_each(job.all_rows(), [&](int64_t item) {
    const int64_t batch = item / job.rows, row = item % job.rows;
    const Range range = job.pattern.row_range(batch, row);
    const Row to(job.results, batch, row);
    for (int64_t column = int64_t{job.groups.lane()} * kWidth; column < job.columns;
         column += int64_t{job.groups.lanes()} * kWidth) {
      const auto sums = sum_row<T, kWidth>(job, batch, range, column);
      for (int c = 0; c < kWidth; ++c) *to.template at<T>(column + c) = narrow<T>(sums[c]);
    }
  });
}

// A lane takes an entry.
template <class T, int kWidth>
__global__ void dot_rows(const __grid_constant__ Job<T> job) {
  job.groups.for_each(job.all_rows(), [&](int64_t item) {
    const int64_t batch = item / job.rows, row = item % job.rows;
    const T* lhs = job.values_or_lhs.from(batch, 0)[row];
    const Range range = job.pattern.row_range(batch, row);
    for (int64_t i = range.begin + job.groups.lane(); i < range.end; i += job.groups.lanes()) {
      const Entry entry = job.pattern.entries(batch)[i];
      if (!job.is_sound(entry)) continue;
      const T* rhs = job.dense.from(batch, 0)[entry.column];
      Real<T> dot = 0;
      for (int64_t column = 0; column < job.columns; column += kWidth) {
        const auto a = load_pack<kWidth>(lhs + column), b = load_pack<kWidth>(rhs + column);
        for (int c = 0; c < kWidth; ++c) {
          dot = std::fma(widen(a.values[c]), widen(b.values[c]), dot);
        }
      }
      // A damaged pattern may hold an id twice.
      store_relaxed(Row(job.results, batch, entry.id).template at<T>(0), narrow<T>(dot));
    }
  });
}

template <class T>
void sum_as(const ConstCsr& pattern, const DenseRows& values, const DenseRows& dense,
            const Table& sums, const Context& context) {
  const bool packed = is_packed(dense.table());
  const Job<T> job(pattern, values, dense, sums, sums.columns() / (packed ? kPacked<T> : 1));
  launch(context, packed ? sum_rows<T, kPacked<T>> : sum_rows<T, 1>,
         job.groups.tasks(job.all_rows()), job);
}

template <class T>
void dot_as(const ConstCsr& pattern, const DenseRows& lhs, const DenseRows& dense,
            const Table& dots, const Context& context) {
  const bool packed = is_packed(lhs.table()) && is_packed(dense.table());
  const Job<T> job(pattern, lhs, dense, dots, pattern.nonzeros() / pattern.rows());
  launch(context, packed ? dot_rows<T, kPacked<T>> : dot_rows<T, 1>,
         job.groups.tasks(job.all_rows()), job);
}

}  // namespace

void multiply_on_cuda(const Product& job, const Context& context) {
  const DenseRows dense(job.dense, context);
  with_float_type(job.values.dtype(), [&]<class T>(T) {
    sum_as<T>(job.pattern, {job.values, context}, dense, job.result, context);
  });
}

void gradients_on_cuda(const ProductGradients& job, const Context& context) {
  if (job.grad_values) fill_zeros(*job.grad_values, context);

  const DenseRows grads(job.grad_result, context);
  with_float_type(job.values.dtype(), [&]<class T>(T) {
    if (job.grad_dense) {
      sum_as<T>(job.transpose, {job.values, context}, grads, *job.grad_dense, context);
    }
    if (job.grad_values) {
      dot_as<T>(job.transpose, {job.dense, context}, grads, *job.grad_values, context);
    }
  });
}

}  // namespace voxops::primitives::spmm
