// A task owns some rows of the pattern, and so those of the result, and visits them in order.
#include "primitives/spmm/spmm.h"

#include <algorithm>
#include <span>

#include "cpu/dense_planes.h"
#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/spmm/cpu.cc"
#include <hwy/foreach_target.h>

#include "primitives/spmm/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::spmm::HWY_NAMESPACE {
namespace {

constexpr int64_t kEntriesAhead = 48;

// Cuts a batch element's rows into parts of equal work, as a few rows may hold most nonzeros.
class RowPartition {
 public:
  RowPartition(const ConstCsr& pattern, const Team& team)
      : pattern_(pattern),
        work_(Pieces::at_most(ceil_div(4 * team.tasks_wanted(), pattern.batches()),
                              pattern.nonzeros() + kPerRow * pattern.rows())) {}

  int64_t count() const { return work_.count(); }
  Range of(int64_t batch, int64_t part) const {
    return {first_after(batch, work_[part].begin), first_after(batch, work_[part].end)};
  }

 private:
  static constexpr int64_t kPerRow = 8;  // writing a row costs as much as this many entries

  // Bisection is monotonic in `work` even if the offsets are unsorted, so parts never overlap.
  int64_t first_after(int64_t batch, int64_t work) const {
    Range range{0, pattern_.rows()};
    while (range.size() > 0) {
      const int64_t middle = range.begin + range.size() / 2;
      const bool before = pattern_.row_start(batch, middle) + kPerRow * middle < work;
      range = before ? Range{middle + 1, range.end} : Range{range.begin, middle};
    }
    return range.begin;
  }

  const ConstCsr& pattern_;
  Pieces work_;
};

// Computes the product into `sums`, if given. `also(batch, k, entries, dense)` follows for each row
// k of the pattern, while the dense rows that it names are in cache.
template <class T, class Also>
void sum_rows(const ConstCsr& pattern, const ConstTable& weights, const ConstTable& matrix,
              const std::optional<Table>& sums, const Also& also, const Context& context) {
  using R = Real<T>;
  const int64_t columns = matrix.columns();
  const DensePlanes<R> dense_weights(weights, false, context);
  const DenseRows dense_rows(matrix, context);
  const Team team(context,
                  pattern.batches() * (pattern.nonzeros() + pattern.rows()) * (4 + columns / 4));
  const RowPartition parts(pattern, team);
  const bool staged = sums && !can_write_in_place(*sums, kDType<R>);
  const int64_t at_once = std::max<int64_t>(kStageBytes / sizeof(R) / columns, 16);
  const Scratch<R> stage(context, staged ? team.size() : 0, at_once * columns);

  team.for_each(pattern.batches() * parts.count(), [&](int64_t task, int thread) {
    const int64_t batch = task / parts.count();
    const Operand<T> dense{dense_rows.first<T>(batch), dense_rows.stride(), columns, matrix.rows(),
                           pattern.nonzeros()};
    const R* weight = dense_weights.data() + batch * pattern.nonzeros();
    for_each_piece(parts.of(batch, task % parts.count()), at_once, [&](Range own) HWY_ATTR {
      team.checkpoint();
      R* to =
          sums && !staged ? static_cast<R*>(sums->at(batch, own.begin).data) : stage.row(thread);
      for (int64_t k = own.begin; k < own.end; ++k) {
        const Range range = pattern.row_range(batch, k);
        const std::span entries(pattern.entries(batch) + range.begin, range.size());
        const int64_t ahead = std::min(kEntriesAhead, pattern.nonzeros() - range.end);
        if (sums) sum_row(entries, dense, {weight, ahead}, to + (k - own.begin) * columns);
        also(batch, k, entries, dense);
      }
      if (staged) write_tile(*sums, batch, own, {0, columns}, row_major(to, columns));
    });
  });
}

template <class T>
void multiply(const Product& job, const Context& context) {
  sum_rows<T>(job.pattern, job.values, job.dense, job.result, [](const auto&...) {}, context);
}

template <class T>
void gradients(const ProductGradients& job, const Context& context) {
  const auto lhs = job.grad_values ? std::optional(DenseRows(job.dense, context)) : std::nullopt;
  const auto sddmm = [&](int64_t batch, int64_t row, std::span<const Entry> entries,
                         const Operand<T>& grads) {
    if (!lhs || !job.grad_values) return;
    dot_row(entries, grads, lhs->template first<T>(batch) + row * lhs->stride(),
            static_cast<T*>(job.grad_values->data()) + batch * grads.nonzeros);
  };
  sum_rows<T>(job.transpose, job.values, job.grad_result, job.grad_dense, sddmm, context);
}

}  // namespace
}  // namespace voxops::primitives::spmm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::primitives::spmm {

void multiply_on_cpu(const Product& job, const Context& context) {
  with_float_type(job.values.dtype(),
                  [&]<class T>(T) { VOXOPS_DISPATCH(multiply<T>)(job, context); });
}

void gradients_on_cpu(const ProductGradients& job, const Context& context) {
  if (job.grad_values) cpu::fill_zeros(*job.grad_values, context);
  with_float_type(job.values.dtype(),
                  [&]<class T>(T) { VOXOPS_DISPATCH(gradients<T>)(job, context); });
}

}  // namespace voxops::primitives::spmm
#endif
