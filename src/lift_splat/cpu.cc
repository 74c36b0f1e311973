// A task owns some lists, and so the rows that they sum to: cells forward, and pixels backward.
#include "lift_splat/kernels.h"

#include <algorithm>
#include <span>

#include "runtime/isa.h"
#include "runtime/parallel.h"
#include "runtime/planes.h"
#include "runtime/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lift_splat/cpu.cc"
#include <hwy/foreach_target.h>

#include "lift_splat/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

using splat::ConstLists;

constexpr int64_t kEntriesAhead = 48;

// Cuts a batch element's lists into parts of equal work: cells near a camera hold most points.
class Parts {
 public:
  Parts(const ConstLists& lists, const Team& team)
      : lists_(lists),
        work_(Pieces::at_most(ceil_div(4 * team.tasks_wanted(), lists.batches()),
                              lists.points() + kPerList * lists.count())) {}

  int64_t count() const { return work_.count(); }
  Range of(int64_t batch, int64_t part) const {
    return {first_after(batch, work_[part].begin), first_after(batch, work_[part].end)};
  }

 private:
  static constexpr int64_t kPerList = 8;  // entries that writing a row costs as much as

  // Bisection never answers a larger `work` with an earlier list, even if the ends are unsorted.
  int64_t first_after(int64_t batch, int64_t work) const {
    Range range{0, lists_.count()};
    while (range.size() > 0) {
      const int64_t middle = range.begin + range.size() / 2;
      const bool before = lists_.start(batch, middle) + kPerList * middle < work;
      range = before ? Range{middle + 1, range.end} : Range{range.begin, middle};
    }
    return range.begin;
  }

  const ConstLists& lists_;
  Pieces work_;
};

// With `sums`, its row k becomes the sum of weights[point] * rows[partner] over list k.
// `also(batch, k, list, partners)` follows, while those rows are in cache.
template <class T, class Also>
void sum_lists(const ConstLists& lists, const ConstTable& weights, const ConstTable& rows,
               const std::optional<Table>& sums, const Also& also, const Context& context) {
  using R = Real<T>;
  const int64_t columns = rows.columns();
  const Planes<R> dense_weights(weights, false, context);
  const Rows dense_rows(rows, context);
  const Team team(context, lists.batches() * (lists.points() + lists.count()) * (4 + columns / 4));
  const Parts parts(lists, team);
  const bool staged = sums && !sums->takes_rows_of(kDType<R>);
  const int64_t at_once = std::max<int64_t>(kStageBytes / sizeof(R) / columns, 16);
  const Scratch<R> stage(context, staged ? team.size() : 0, at_once * columns);

  team.for_each(lists.batches() * parts.count(), [&](int64_t task, int member) {
    const int64_t batch = task / parts.count();
    const Partners<T> partners{dense_rows.first<T>(batch), dense_rows.stride(), columns,
                               rows.rows(), lists.points()};
    const R* weight = dense_weights.data() + batch * lists.points();
    for_each_piece(parts.of(batch, task % parts.count()), at_once, [&](Range own) HWY_ATTR {
      R* to =
          sums && !staged ? static_cast<R*>(sums->at(batch, own.begin).data) : stage.row(member);
      for (int64_t k = own.begin; k < own.end; ++k) {
        const Range places = lists.places(batch, k);
        const std::span list(lists.entries(batch) + places.begin, places.size());
        const int64_t ahead = std::min(kEntriesAhead, lists.points() - places.end);
        if (sums) sum_rows(list, partners, {weight, ahead}, to + (k - own.begin) * columns);
        also(batch, k, list, partners);
      }
      if (staged) sums->write(batch, own, {0, columns}, row_major(to, columns));
    });
  });
}

void forward(const ConstLists& by_cell, const ConstTable& depth, const ConstTable& features,
             const Table& output, const Context& context) {
  with_float_type(depth.dtype(), [&]<class T>(T) {
    sum_lists<T>(by_cell, depth, features, output, [](const auto&...) {}, context);
  });
}

template <class T>
void gradients_as(const splat::Gradients& job, const Context& context) {
  const auto pixels = job.grad_depth ? std::optional(Rows(job.features, context)) : std::nullopt;
  const auto dot = [&](int64_t batch, int64_t pixel, std::span<const Entry> list,
                       const Partners<T>& cells) {
    if (!pixels || !job.grad_depth) return;
    dot_rows(list, cells, pixels->template first<T>(batch) + pixel * pixels->stride(),
             static_cast<T*>(job.grad_depth->data()) + batch * cells.points);
  };
  sum_lists<T>(job.by_pixel, job.depth, job.grad_output, job.grad_features, dot, context);
}

void gradients(const splat::Gradients& job, const Context& context) {
  if (job.grad_depth) fill_zeros(*job.grad_depth, context);
  if (job.features.elements() == 0) return;
  with_float_type(job.depth.dtype(), [&]<class T>(T) { gradients_as<T>(job, context); });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void splat::splat_on_cpu(const ConstLists& by_cell, const ConstTable& depth,
                         const ConstTable& features, const Table& output, const Context& context) {
  VOXOPS_DISPATCH(forward)(by_cell, depth, features, output, context);
}

void splat::gradients_on_cpu(const Gradients& job, const Context& context) {
  VOXOPS_DISPATCH(gradients)(job, context);
}

}  // namespace voxops
#endif
