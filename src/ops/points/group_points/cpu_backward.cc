// For the features' gradient, a task owns a few channels of every point, holds them channels-last,
// and adds in index order. For the weights' gradient, it owns some outputs.
#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include "base/scratch.h"
#include "cpu/dense_planes.h"
#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/points/group_points/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/points/group_points/cpu_backward.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::group_points::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

constexpr int64_t kNarrowest = 4;  // for fewer channels, a transpose costs more than it saves
constexpr int64_t kWidest = 16;
constexpr int64_t kTermsAtOnce = 512;

int64_t width_for(uint64_t channels) { return static_cast<int64_t>(std::bit_ceil(channels)); }

// Some outputs: a row of `width` gradients for each, and `per_output` indices.
template <class R>
struct Tile {
  const R* grads;
  int64_t width;
  std::span<const int64_t> indices;
  int64_t per_output;
};

// The tile's width is a power of two.
template <class R, int64_t kWidth = kWidest>
void add_tile(const Tile<R> tile, const R* weights, R* sums) {
  if constexpr (kWidth > 1) {
    if (tile.width < kWidth) return add_tile<R, kWidth / 2>(tile, weights, sums);
  }
  using D = hn::CappedTag<R, kWidth>;
  const D d;
  const auto add = [&](const R* grad, R weight, int64_t index) HWY_ATTR {
    for (int64_t c = 0; c < kWidth; c += kLanes<D>) {
      R* sum = sums + index * kWidth + c;
      hn::StoreU(hn::MulAdd(hn::Set(d, weight), hn::LoadU(d, grad + c), hn::LoadU(d, sum)), d, sum);
    }
  };
  const R* grad = tile.grads;
  if (weights == nullptr) {
    for (const int64_t index : tile.indices) add(std::exchange(grad, grad + kWidth), 1, index);
    return;
  }
  for (int64_t term = 0; term < std::ssize(tile.indices); grad += kWidth) {
    for (const int64_t end = term + tile.per_output; term < end; ++term) {
      add(grad, weights[term], tile.indices[term]);
    }
  }
}

// `weights` is null, or has one for each term.
template <class R>
void scatter(const ConstTable& grad_output, const Terms& terms, const R* weights, const Table& sums,
             const Context& context) {
  const Team team(context, (1 + terms.per_output) * grad_output.elements() + sums.elements());
  const int64_t share = ceil_div(sums.columns(), ceil_div(team.size(), sums.batches()));
  // A share just over a power of two is rounded down, or one thread would get nearly everything.
  const int64_t widest = std::min(width_for(share - share / 5), kWidest);
  const Pieces blocks{sums.columns(), share < kNarrowest ? 1 : widest};
  const Pieces tiles{grad_output.rows(), terms.outputs_with(kTermsAtOnce)};
  const int64_t tasks = sums.batches() * blocks.count(),
                threads = std::min<int64_t>(team.size(), tasks);
  const Scratch<R> unrounded(context, threads, sums.rows() * blocks.step);
  const Scratch<int64_t> buffer(context, threads, terms.of(tiles[0]).size());
  team.for_each(tasks, [&](int64_t task, int thread) {
    const int64_t batch = task / blocks.count();
    const Range block = blocks[task % blocks.count()];
    // A partial last block overlaps the one before it.
    const Range channels{std::min(block.begin, block.end - (block.size() == 1 ? 1 : kNarrowest)),
                         block.end};
    const int64_t width = width_for(channels.size());
    R* own = unrounded.row(thread);
    std::fill_n(own, sums.rows() * width, R{0});
    alignas(kCacheLine) std::array<R, kTermsAtOnce * kWidest> grads;
    if (channels.size() < width) grads.fill(0);
    for (int64_t tile = 0; tile < tiles.count(); ++tile) {
      const Range rows = terms.of(tiles[tile]);
      read_tile(grad_output, batch, tiles[tile], channels, row_major(grads.data(), width));
      add_tile<R>(
          {grads.data(), width, indices_as_int64(terms.indices, batch, rows, buffer.row(thread)),
           terms.per_output},
          weights ? weights + batch * terms.indices.rows() + rows.begin : nullptr, own);
    }
    write_tile(sums, batch, {0, sums.rows()}, block,
               row_major(own + (block.begin - channels.begin), width));
  });
}

template <class T, class D = hn::ScalableTag<Real<T>>>
void dot_tile(const Tile<Real<T>> tile, const T* features, int64_t stride, T* dots) {
  if constexpr (kLanes<D> > 1) {
    if (tile.width < kLanes<D>) return dot_tile<T, hn::Half<D>>(tile, features, stride, dots);
  }
  const D d;
  // A partial last vector overlaps the one before it, and its repeated lanes are masked.
  const int64_t last = tile.width - kLanes<D>;
  const auto repeated = hn::FirstN(d, round_up(tile.width, kLanes<D>) - tile.width);
  const Real<T>* grad = tile.grads;
  for (int64_t term = 0; term < std::ssize(tile.indices); grad += tile.width) {
    for (const int64_t end = term + tile.per_output; term < end; ++term) {
      const T* row = features + tile.indices[term] * stride;
      auto sum = hn::IfThenZeroElse(repeated, load(d, row + last) * hn::LoadU(d, grad + last));
      for (int64_t c = 0; c < last; c += kLanes<D>) {
        sum = hn::MulAdd(load(d, row + c), hn::LoadU(d, grad + c), sum);
      }
      store_one(hn::ReduceSum(d, sum), dots + term);
    }
  }
}

template <class T>
void find_dots(const Gradients& job, T* dots, const Context& context) {
  constexpr int64_t kStaged = 65536;
  const Terms& terms = job.terms;
  const DenseRows features(job.features, context);
  const int64_t width = features.columns();
  const Team team(context, (1 + terms.per_output) * job.grad_output.elements());
  const Pieces tiles{job.grad_output.rows(), std::min(terms.outputs_with(kTermsAtOnce * 4),
                                                      round_up(ceil_div(kStaged, width), 16))};
  const int64_t tasks = job.grad_output.batches() * tiles.count();
  const int64_t threads = std::min<int64_t>(team.size(), tasks);
  const Scratch<Real<T>> grads(context, threads, tiles[0].size() * width);
  const Scratch<int64_t> buffer(context, threads, terms.of(tiles[0]).size());
  team.for_each(tasks, [&](int64_t task, int thread) {
    const int64_t batch = task / tiles.count();
    const Range outputs = tiles[task % tiles.count()], rows = terms.of(outputs);
    read_tile(job.grad_output, batch, outputs, {0, width}, row_major(grads.row(thread), width));
    dot_tile<T>(
        {grads.row(thread), width, indices_as_int64(terms.indices, batch, rows, buffer.row(thread)),
         terms.per_output},
        features.first<T>(batch), features.stride(),
        dots + batch * terms.indices.rows() + rows.begin);
  });
}

template <class T>
void gradients(const Gradients& job, const Context& context) {
  if (job.grad_features) {
    const DensePlanes<Real<T>> weights(job.weights, false, context);
    scatter(job.grad_output, job.terms, weights.data(), *job.grad_features, context);
  }
  if (job.grad_weights) find_dots(job, static_cast<T*>(job.grad_weights->data()), context);
}

}  // namespace
}  // namespace voxops::ops::points::group_points::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::points::group_points {

void scatter_on_cpu(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
                    const Context& context) {
  with_real_type(sums.dtype(), [&]<class R>(R) {
    VOXOPS_DISPATCH(scatter<R>)(grad_output, {indices}, nullptr, sums, context);
  });
}

void gradients_on_cpu(const Gradients& job, const Context& context) {
  with_float_type(job.features.dtype(),
                  [&]<class T>(T) { VOXOPS_DISPATCH(gradients<T>)(job, context); });
}

}  // namespace voxops::ops::points::group_points
#endif
