// The gradients of the weight and the bias. The outputs are cut into chunks that do not depend on
// the threads, each chunk is summed on its own, and the chunks are then added in order.
#include <algorithm>
#include <array>
#include <span>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/sparse/sparse_conv/kernels.h"
#include "ops/sparse/sparse_conv/weight_slices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sparse/sparse_conv/cpu_backward.cc"
#include <hwy/foreach_target.h>

#include "ops/sparse/sparse_conv/product-inl.h"
#include "primitives/segment_reduce/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sparse::sparse_conv::HWY_NAMESPACE {
namespace {

using primitives::segment_reduce::HWY_NAMESPACE::add_row;

// Every tap reads a tile's rows, from L2. Every block reads a batch's, from L1.
constexpr int64_t kTile = 512, kBatch = 64;

// Adds to `sums`, for some input channels, the outer products of the inputs and a panel's rows.
template <int kVectors, int kRows = kBlockRows<kVectors>, class R>
HWY_NOINLINE void add_products(std::span<const R* const> inputs, Range channels, const R* panel,
                               R* sums, int64_t width) {
  const hn::ScalableTag<R> d;
  // Eight channels go as two blocks of four, as a block of one waits for its own sums.
  for (; channels.size() >= kRows && (kRows != 6 || channels.size() != 8);
       channels.begin += kRows) {
    Block<R, kRows, kVectors> block;
    block.for_each([&](auto& sum, int /*row*/, int64_t /*column*/) HWY_ATTR { sum = hn::Zero(d); });
    const R* grad = panel;
    for (const R* input : inputs) {
      block.add([from = input + channels.begin](int row) { return from[row]; }, grad);
      grad += kVectors * kVector<R>;
    }
    block.for_each([&](auto& sum, int row, int64_t column) HWY_ATTR {
      R* to = sums + (channels.begin + row) * width + column;
      hn::Store(hn::Load(d, to) + sum, d, to);
    });
  }
  if constexpr (kRows > 1) {
    if (channels.size() == 0) return;
    add_products<kVectors, (kRows > 4 ? 4 : 1)>(inputs, channels, panel, sums, width);
  }
}

template <class R>
struct Operands {
  const RealRows<R>& features;
  const RealRows<R>& grads;
  int64_t depth;  // input channels
  int64_t width;  // output channels, in whole vectors
};

// Adds to a tap's matrix what a tile of outputs gives it.
template <class R>
void add_tile(const Operands<R>& in, const Rulebook& sources, int64_t tap, Range tile, R* sums) {
  Pairs listed;
  listed.list(sources, tap, tile);
  const Pieces batches = Pieces::at_most(ceil_div(listed.count, kBatch), listed.count);
  for (int64_t batch = 0; batch < batches.count(); ++batch) {
    std::array<const R*, kBatch> inputs, grads;
    const int64_t first = batches[batch].begin, count = batches[batch].size();
    for (int64_t i = 0; i < count; ++i) {
      inputs[i] = in.features.first() + listed.inputs[first + i] * in.features.stride();
      grads[i] = in.grads.first() + (tile.begin + listed.outputs[first + i]) * in.grads.stride();
    }
    for_each_panel<R>({0, in.width}, [&](auto vectors, int64_t column) HWY_ATTR {
      // Every block reads it. In place, rows a power of two apart would share few sets of L1.
      constexpr int64_t kWidth = vectors * kVector<R>;
      HWY_ALIGN std::array<R, kBatch * kWidth> panel;
      for (int64_t i = 0; i < count; ++i) copy_row(grads[i] + column, kWidth, &panel[i * kWidth]);
      add_products<vectors>(std::span<const R* const>(inputs).first(count), {0, in.depth},
                            panel.data(), sums + column, in.width);
    });
  }
}

template <class R>
void weight_gradient(const ConstTable& grad_output, const ConstTable& features,
                     const Rulebook& sources, const Table& grad_weight, const Context& context) {
  const RealRows<R> inputs(features, 1, context), grads(grad_output, kVector<R>, context);
  const int64_t depth = features.columns(), channels = grad_output.columns();
  const Operands<R> operands{inputs, grads, depth, round_up(channels, kVector<R>)};
  const int64_t taps = sources.taps(), matrix = depth * operands.width;

  // A chunk's sums take an eighth of the memory of its rows, or less.
  const int64_t shortest = 8 * grad_weight.elements() / (depth + channels);
  const Pieces chunks{sources.sites(), round_up(std::max(shortest, 4 * kTile), kTile)};
  const Team team(context,
                  capped_product({sources.sites(), taps, 1 + matrix / 64}) / 2 + taps * matrix);
  const auto groups = Pieces::at_most(ceil_div(4 * team.tasks_wanted(), chunks.count()), taps);
  const int64_t per_tap = skewed<R>(matrix);
  const Scratch<R> sums(context, chunks.count(), taps * per_tap);
  team.for_each(chunks.count() * groups.count(), [&](int64_t task, int /*thread*/) {
    const int64_t chunk = task / groups.count();
    const Range own = groups[task % groups.count()];
    for_each_piece(chunks[chunk], kTile, [&](Range tile) {
      team.checkpoint();
      for (int64_t tap = own.begin; tap < own.end; ++tap) {
        R* to = sums.row(chunk) + tap * per_tap;
        if (tile.begin == chunks[chunk].begin) std::fill_n(to, matrix, R{0});
        add_tile(operands, sources, tap, tile, to);
      }
    });
  });

  Team(context, (chunks.count() - 1) * taps * matrix)
      .for_each(taps, [&](int64_t tap, int /*thread*/) HWY_ATTR {
        for (int64_t chunk = 1; chunk < chunks.count(); ++chunk) {
          add_row(sums.row(chunk) + tap * per_tap, matrix, sums.row(0) + tap * per_tap);
        }
      });
  const WeightSlices slices(grad_weight);
  Team(context, taps * matrix).for_each(slices.count(), [&](int64_t slice, int /*thread*/) {
    copy_matrix(slices.of(sums.row(0), per_tap, operands.width, slice), slices[slice],
                slices.rows(), channels);
  });
}

template <class T>
void bias_gradient(const ConstTable& grad_output, const Table& grad_bias, const Context& context) {
  const DenseRows grads(grad_output, context);
  const int64_t channels = grads.columns();
  const Pieces chunks{grad_output.rows(), kTile};
  const Scratch<Real<T>> sums(context, chunks.count(), channels);
  Team(context, grad_output.elements())
      .for_each(chunks.count(), [&](int64_t chunk, int /*thread*/) HWY_ATTR {
        std::fill_n(sums.row(chunk), channels, 0);
        for (int64_t row = chunks[chunk].begin; row < chunks[chunk].end; ++row) {
          add_row(grads.first<T>(0) + row * grads.stride(), channels, sums.row(chunk));
        }
      });
  for (int64_t chunk = 1; chunk < chunks.count(); ++chunk) {
    add_row(sums.row(chunk), channels, sums.row(0));
  }
  write_tile(grad_bias, 0, {0, channels}, {0, 1}, row_major(sums.row(0), 1));
}

}  // namespace
}  // namespace voxops::ops::sparse::sparse_conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::sparse::sparse_conv {

void weight_gradient_on_cpu(const ConstTable& grad_output, const ConstTable& features,
                            const Rulebook& sources, const Table& grad_weight,
                            const Context& context) {
  with_real_type(features.dtype(), [&]<class R>(R) {
    VOXOPS_DISPATCH(weight_gradient<R>)(grad_output, features, sources, grad_weight, context);
  });
}

void bias_gradient_on_cpu(const ConstTable& grad_output, const Table& grad_bias,
                          const Context& context) {
  with_float_type(grad_output.dtype(), [&]<class T>(T) {
    VOXOPS_DISPATCH(bias_gradient<T>)(grad_output, grad_bias, context);
  });
}

}  // namespace voxops::ops::sparse::sparse_conv
#endif
