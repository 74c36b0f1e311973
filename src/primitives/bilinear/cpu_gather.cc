// The sums, and the gradients of the locations and weights, which all read the maps. A task takes
// one head, or some of its queries.
#include <algorithm>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "primitives/bilinear/cpu_heads.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/bilinear/cpu_gather.cc"
#include <hwy/foreach_target.h>

#include "primitives/bilinear/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::bilinear::HWY_NAMESPACE {
namespace {

// The hardware does not foresee pieces that lie so far apart.
template <class T>
Pixels<const T> copy_pixels(Pixels<const T> from, const Sizes& n, T* to) {
  constexpr int64_t kAhead = 32;
  for (int64_t row = 0; row < n.rows; ++row) {
    prefetch(from.first + std::min(row + kAhead, n.rows - 1) * from.stride, n.channels());
    copy_row(from.first + row * from.stride, n.channels(), to + row * n.channels());
  }
  return {to, n.channels(), from.spare};
}

// Calls `visit(sum, pixels)` for every sum, on several threads.
template <class T, class Visit>
void for_each_sum(const Job& job, const Context& context, const Visit& visit) {
  const Sizes n = job.sizes;
  const DenseRows rows(job.rows, context);
  const Scratch<T> zeros(context, n.channels());
  std::fill_n(zeros.data(), n.channels(), T{});
  const Team team = team_for(n, context);
  const Tiles<Real<T>> tiles(job, team, context);
  // With a copy, a task is a whole head. That is worth leaving up to half of the threads idle.
  const bool copies = worth_copying(n) && 2 * n.all_heads() >= team.size();
  const bool prefetches = !copies && worth_prefetching(n);
  const Scratch<T> dense(context, copies ? std::min<int64_t>(team.size(), n.all_heads()) : 0,
                         n.rows * n.channels());
  const auto parts =
      Pieces::at_most(copies ? 1 : ceil_div(4 * team.tasks_wanted(), n.all_heads()), n.queries);

  team.for_each(n.all_heads() * parts.count(), [&](int64_t task, int thread) HWY_ATTR {
    const int64_t head = task / parts.count();
    Pixels<const T> pixels{rows.first<T>(head / n.heads) + head % n.heads * rows.stride(),
                           n.heads * rows.stride(), zeros.data()};
    if (copies) pixels = copy_pixels(pixels, n, dense.row(thread));
    // Heads' results share cache lines, so each head starts at a query of its own.
    const Range queries = parts[task % parts.count()];
    const int64_t start = queries.begin + queries.size() / n.heads * (head % n.heads);
    for (const Range some : {Range{start, queries.end}, Range{queries.begin, start}}) {
      tiles.for_each_sum(head, some, thread, [&](const Sum<Real<T>>& sum) HWY_ATTR {
        if (prefetches) pixels.prefetch_for(sum, n.channels());
        visit(sum, pixels);
      });
    }
  });
}

template <class T>
void sum_samples(const Job& job, void* sums, const Context& context) {
  using R = Real<T>;
  const Sizes n = job.sizes;
  for_each_sum<T>(job, context, [&](const Sum<R>& sum, Pixels<const T> pixels) HWY_ATTR {
    T* to = static_cast<T*>(sums) + sum.index * n.channels();
    if (n.heads > 1) prefetch(to + sum.ahead * n.channels(), n.channels());
    for (int64_t group = 0; group < n.groups; ++group) {
      for_each_block<R>(
          {group * n.width, (group + 1) * n.width}, [&](auto block, int64_t column) HWY_ATTR {
            add_up(block, sum, pixels.from(column), weights_of(sum, group, n), to + column);
          });
    }
  });
}

// The gradients of the locations and of the weights.
template <class T>
void differentiate_samples(const Job& job, const DenseRows& grads, const Gradients& wanted,
                           const Context& context) {
  using R = Real<T>;
  const Sizes n = job.sizes;
  for_each_sum<T>(job, context, [&](const Sum<R>& sum, Pixels<const T> pixels) HWY_ATTR {
    const auto cleared = [&](void* all, int64_t each) -> R* {
      if (all == nullptr) return nullptr;
      R* own = static_cast<R*>(all) + sum.index * each;
      if (n.heads > 1) prefetch(own + sum.ahead * each, each);
      return std::fill_n(own, each, R{0}) - each;
    };
    R* grad_locations = cleared(wanted.locations, 2 * n.locations());
    R* grad_weights = cleared(wanted.weights, n.samples * n.groups);
    if (job.rule == Rule::kDiscrete) grad_locations = nullptr;
    const T* grad = grad_of<T>(sum, grads, n);
    for (int64_t group = 0; group < n.groups; ++group) {
      const auto weights = weights_of(sum, group, n);
      const auto use = [=, origins = sum.origins](int32_t place, const Blend<R>& dots) {
        const R weight = weights[place];
        const auto [location, scale] = origins[place];
        if (grad_weights != nullptr) grad_weights[group + weights.offset_of(place)] += dots.value;
        if (grad_locations == nullptr) return;
        R* xy = grad_locations + int64_t{2} * location;
        xy[0] += weight * scale[0] * dots.along_x;
        xy[1] += weight * scale[1] * dots.along_y;
      };
      for_each_block<R>({group * n.width, (group + 1) * n.width},
                        [&](auto block, int64_t column)
                            HWY_ATTR { dot(block, sum, grad + column, pixels.from(column), use); });
    }
  });
}

}  // namespace
}  // namespace voxops::primitives::bilinear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::primitives::bilinear {

void sum_on_cpu(const Job& job, void* sums, const Context& context) {
  with_float_type(job.rows.dtype(),
                  [&]<class T>(T) { VOXOPS_DISPATCH(sum_samples<T>)(job, sums, context); });
}

void gradients_on_cpu(const Job& job, const ConstTable& grad_sums, const Gradients& wanted,
                      const Context& context) {
  const cpu::DenseRows grads(grad_sums, context);
  if (wanted.rows != nullptr) spread_on_cpu(job, grads, wanted, context);
  if (wanted.locations == nullptr && wanted.weights == nullptr) return;
  with_float_type(job.rows.dtype(), [&]<class T>(T) {
    VOXOPS_DISPATCH(differentiate_samples<T>)(job, grads, wanted, context);
  });
}

}  // namespace voxops::primitives::bilinear
#endif
