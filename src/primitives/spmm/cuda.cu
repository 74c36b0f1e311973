// A group of lanes owns a row of the pattern.
#include "primitives/spmm/spmm.h"

#include <array>
#include <cmath>

#include "cuda/copy.h"
#include "cuda/elements.h"
#include "cuda/launch.h"

namespace voxops::primitives::spmm {
namespace {

using namespace csr;
using namespace cuda;

struct Job {
  ConstCsr pattern;
  ConstTable dense;  // indexed by the entries' columns
  ConstTable
      values_or_lhs;  // SpMM: the nonzeros' values. SDDMM: a dense row for each of the pattern's
  Table results;
  LaneGroups groups;

  constexpr int64_t all_rows() const { return pattern.batches() * pattern.rows(); }
};

// Entries are read this many at a time, so that the loads that depend on them overlap.
constexpr int kInFlight = 4;

template <class T, int kWidth>
__device__ std::array<Real<T>, kWidth> sum_row(const Job& job, int64_t batch, Range range,
                                               int64_t column) {
  std::array<Real<T>, kWidth> sums{};
  for (int64_t first = range.begin; first < range.end; first += kInFlight) {
    std::array<Pack<T, kWidth>, kInFlight> packs{};
    std::array<T, kInFlight> weights{};
    for (int i = 0; i < kInFlight; ++i) {
      const Entry entry =
          first + i < range.end ? job.pattern.entries(batch)[first + i] : Entry{-1, -1};
      if (!entry.is_within(job.pattern.nonzeros(), job.dense.rows())) continue;
      weights[i] = *Row(job.values_or_lhs, batch, entry.id).template at<T>(0);
      packs[i] = load_pack<kWidth>(Row(job.dense, batch, entry.column).template at<T>(column));
    }
    for (int i = 0; i < kInFlight; ++i) {
      for (int c = 0; c < kWidth; ++c) {
        sums[c] = std::fma(widen(weights[i]), widen(packs[i].values[c]), sums[c]);
      }
    }
  }
  return sums;
}

// A lane takes kWidth columns.
template <class T, int kWidth>
__global__ void sum_rows(const __grid_constant__ Job job) {
  job.groups.for_each(job.all_rows(), [&](int64_t item) {
    const int64_t batch = item / job.pattern.rows(), row = item % job.pattern.rows();
    const Row to(job.results, batch, row);
    for (int64_t column = int64_t{job.groups.lane()} * kWidth; column < job.dense.columns();
         column += int64_t{job.groups.lanes()} * kWidth) {
      const auto sums = sum_row<T, kWidth>(job, batch, job.pattern.row_range(batch, row), column);
      for (int c = 0; c < kWidth; ++c) *to.template at<T>(column + c) = narrow<T>(sums[c]);
    }
  });
}

// A lane takes an entry.
template <class T, int kWidth>
__global__ void dot_rows(const __grid_constant__ Job job) {
  job.groups.for_each(job.all_rows(), [&](int64_t item) {
    const int64_t batch = item / job.pattern.rows(), row = item % job.pattern.rows();
    const T* lhs = Row(job.values_or_lhs, batch, row).template at<T>(0);
    const Range range = job.pattern.row_range(batch, row);
    for (int64_t i = range.begin + job.groups.lane(); i < range.end; i += job.groups.lanes()) {
      const Entry entry = job.pattern.entries(batch)[i];
      if (!entry.is_within(job.pattern.nonzeros(), job.dense.rows())) continue;
      const T* rhs = Row(job.dense, batch, entry.column).template at<T>(0);
      Real<T> dot = 0;
      for (int64_t column = 0; column < job.dense.columns(); column += kWidth) {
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
void sum_as(const ConstCsr& pattern, const ConstTable& weights, const DenseRows& dense,
            const Table& sums, const Context& context) {
  const Job job{pattern, dense.table(), weights, sums,
                LaneGroups(sums.columns() / (is_packed(dense.table()) ? kPacked<T> : 1))};
  launch(context, is_packed(dense.table()) ? sum_rows<T, kPacked<T>> : sum_rows<T, 1>,
         job.groups.tasks(job.all_rows()), job);
}

template <class T>
void dot_as(const ConstCsr& pattern, const DenseRows& lhs, const DenseRows& dense,
            const Table& dots, const Context& context) {
  const Job job{pattern, dense.table(), lhs.table(), dots,
                LaneGroups(pattern.nonzeros() / pattern.rows())};
  launch(
      context,
      is_packed(lhs.table()) && is_packed(dense.table()) ? dot_rows<T, kPacked<T>> : dot_rows<T, 1>,
      job.groups.tasks(job.all_rows()), job);
}

}  // namespace

void multiply_on_cuda(const Product& job, const Context& context) {
  const DenseRows dense(job.dense, context);
  with_float_type(job.values.dtype(), [&]<class T>(T) {
    sum_as<T>(job.pattern, job.values, dense, job.result, context);
  });
}

void gradients_on_cuda(const ProductGradients& job, const Context& context) {
  if (job.grad_values) fill_zeros(*job.grad_values, context);

  const DenseRows grads(job.grad_result, context);
  with_float_type(job.values.dtype(), [&]<class T>(T) {
    if (job.grad_dense) {
      sum_as<T>(job.transpose, job.values, grads, *job.grad_dense, context);
    }
    if (job.grad_values) {
      dot_as<T>(job.transpose, {job.dense, context}, grads, *job.grad_values, context);
    }
  });
}

}  // namespace voxops::primitives::spmm
