// The gradient of the maps. A task owns some channels of one head, and adds to them in the order of
// the queries.
#include <algorithm>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "primitives/bilinear/cpu_heads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/bilinear/cpu_scatter.cc"
#include <hwy/foreach_target.h>

#include "primitives/bilinear/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::bilinear::HWY_NAMESPACE {
namespace {

// Adds one head's gradient, in some of its channels, to `pixels`, which start with those.
template <class T, class R = Real<T>>
void spread_head(const Tiles<R>& tiles, const Sizes n, const DenseRows& grads, int64_t head,
                 Range channels, Pixels<R> pixels, int thread) {
  std::fill_n(pixels.spare, channels.size(), R{0});
  const bool prefetches = worth_prefetching(n);
  const int64_t first_group = channels.begin / n.width;
  tiles.for_each_sum(head, {0, n.queries}, thread, [&](const Sum<R>& sum) HWY_ATTR {
    if (prefetches) pixels.prefetch_for(sum, channels.size());
    const T* grad = grad_of<T>(sum, grads, n);
    for (int64_t group = first_group; group * n.width < channels.end; ++group) {
      const Range own{std::max(group * n.width, channels.begin),
                      std::min((group + 1) * n.width, channels.end)};
      for_each_block<R>(own, [&](auto block, int64_t column) HWY_ATTR {
        spread(block, sum, grad + column, weights_of(sum, group, n),
               pixels.from(column - channels.begin));
      });
    }
  });
}

template <class T>
void spread_gradients(const Job& job, const DenseRows& grads, const Gradients& wanted,
                      const Context& context) {
  using R = Real<T>;
  const Sizes n = job.sizes;
  const Table result({wanted.rows, kDType<T>, {n.batches, n.rows, n.heads * n.channels()}}, 2);
  const Team team = team_for(n, context);
  const Tiles<R> tiles(job, team, context);
  // Each part of a head locates all its samples again, so there are only enough to go round.
  const int64_t even = Pieces::at_most(ceil_div(team.size(), n.all_heads()), n.channels()).step;
  const Pieces parts{n.channels(), std::min(round_up(even, kCacheLine / sizeof(R)), n.channels())};
  const int64_t tasks = n.all_heads() * parts.count(),
                threads = std::min<int64_t>(team.size(), tasks);
  // Half types are always summed in a copy, to be rounded once.
  const bool copies = is_half(kDType<T>) || (worth_copying(n) && !wanted.add_to_rows);
  const Scratch<R> dense(context, copies ? threads : 0, n.rows * parts.step),
      spare(context, threads, parts.step);
  if (!copies && !wanted.add_to_rows) fill_zeros(result, context);

  team.for_each(tasks, [&](int64_t task, int thread) {
    const int64_t head = task / parts.count(), batch = head / n.heads;
    const Range channels = parts[task % parts.count()];
    const int64_t column = head % n.heads * n.channels() + channels.begin;
    if (!copies) {
      R* first = static_cast<R*>(result.at(batch, 0).from(0, column).data);
      return spread_head<T>(tiles, n, grads, head, channels,
                            {first, result.columns(), spare.row(thread)}, thread);
    }
    R* sums = dense.row(thread);
    std::fill_n(sums, n.rows * parts.step, R{0});
    spread_head<T>(tiles, n, grads, head, channels, {sums, parts.step, spare.row(thread)}, thread);
    write_tile(result, batch, {0, n.rows}, {column, column + channels.size()},
               row_major(sums, parts.step));
  });
}

}  // namespace
}  // namespace voxops::primitives::bilinear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::primitives::bilinear {

void spread_on_cpu(const Job& job, const cpu::DenseRows& grads, const Gradients& wanted,
                   const Context& context) {
  with_float_type(job.rows.dtype(), [&]<class T>(T) {
    VOXOPS_DISPATCH(spread_gradients<T>)(job, grads, wanted, context);
  });
}

}  // namespace voxops::primitives::bilinear
#endif
