// The forward pass. A task owns a tile of outputs, which stays in cache. For each tap it lists the
// outputs that have an input, and multiplies those inputs where they lie, a few rows at a time.
#include "ops/sparse/sparse_conv/kernels.h"

#include <algorithm>
#include <array>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/sparse/sparse_conv/weight_slices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sparse/sparse_conv/cpu.cc"
#include <hwy/foreach_target.h>

#include "ops/sparse/sparse_conv/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sparse::sparse_conv::HWY_NAMESPACE {
namespace {

constexpr int64_t kTileBytes = 128 << 10;

// Each tap's matrix as panels of output channels, in the order in which blocks read it.
template <class R>
class PackedWeight {
 public:
  PackedWeight(const ConstTable& weight, const Context& context)
      : depth_(weight.columns()),
        width_(round_up(weight.batches(), kVector<R>)),
        per_tap_(skewed<R>(depth_ * width_)),
        panels_(context, weight.rows() * per_tap_) {
    if (width_ > weight.batches()) std::fill_n(panels_.data(), weight.rows() * per_tap_, R{0});
    const WeightSlices slices(weight);
    const Team team(context, weight.elements());
    team.for_each(depth_ > 0 ? slices.count() : 0, [&](int64_t slice, int /*thread*/) {
      for_each_panel<R>({0, width_}, [&](int vectors, int64_t column) {
        const int64_t width = vectors * kVector<R>;
        copy_matrix(slices[slice].from(0, column),
                    slices.of(panel(0, column), per_tap_, width, slice), slices.rows(),
                    std::min(width, weight.batches() - column));
      });
    });
  }

  int64_t depth() const { return depth_; }
  int64_t width() const { return width_; }
  R* panel(int64_t tap, int64_t column) const {
    return panels_.data() + tap * per_tap_ + column * depth_;
  }

 private:
  int64_t depth_;
  int64_t width_;
  int64_t per_tap_;
  Scratch<R> panels_;
};

// Adds each pair's input times the panel to its output, whose rows are `width` apart in `sums`.
// The pairs are padded to whole blocks, and their inputs by one more, for prefetching.
template <int kVectors, class R>
HWY_NOINLINE void multiply_panel(const Pairs& pairs, const RealRows<R>& features, const R* panel,
                                 int64_t depth, R* sums, int64_t width) {
  constexpr int kRows = kBlockRows<kVectors>;
  const hn::ScalableTag<R> d;
  const R* rows = features.first();
  const int64_t stride = features.stride(), count = pairs.count;
  for (int64_t first = 0; first < count; first += kRows) {
    std::array<const R*, kRows> inputs;
    std::array<R*, kRows> outputs;
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      inputs[row] = rows + pairs.inputs[first + row] * stride;
      outputs[row] = sums + pairs.outputs[first + row] * width;
      __builtin_prefetch(rows + pairs.inputs[first + kRows + row] * stride);
    }
    Block<R, kRows, kVectors> block;
    block.for_each([&](auto& sum, int row, int64_t column)
                       HWY_ATTR { sum = hn::Load(d, outputs[row] + column); });
    for (int64_t k = 0; k < depth; ++k) {
      block.add([&](int row) { return inputs[row][k]; }, panel + k * kVectors * kVector<R>);
    }
    block.for_each([&](auto& sum, int row, int64_t column)
                       HWY_ATTR { hn::Store(sum, d, outputs[row] + column); });
  }
}

// `sums` has a spare row after the tile's, which takes the products of the padding.
template <class R>
void add_tap(const RealRows<R>& features, const PackedWeight<R>& weight, const Rulebook& sources,
             int64_t tap, Range tile, R* sums) {
  Pairs pairs;
  pairs.list(sources, tap, tile);
  if (pairs.count == 0) return;
  std::fill_n(&pairs.inputs[pairs.count], 2 * kBlockRows<1>, pairs.inputs[0]);
  std::fill_n(&pairs.outputs[pairs.count], kBlockRows<1>, tile.size());
  for_each_panel<R>({0, weight.width()}, [&](auto vectors, int64_t column) {
    multiply_panel<vectors>(pairs, features, weight.panel(tap, column), weight.depth(),
                            sums + column, weight.width());
  });
}

template <class R>
void convolve(const ConstTable& features, const ConstTable& weight,
              const std::optional<ConstTable>& bias, const Rulebook& sources, const Table& output,
              const Context& context) {
  const RealRows<R> inputs(features, 1, context);
  const PackedWeight<R> packed(weight, context);
  const int64_t width = packed.width(), channels = output.columns();
  const Scratch<R> initial(context, width);
  std::fill_n(initial.data(), width, R{0});
  if (bias) read_tile(*bias, 0, {0, channels}, {0, 1}, row_major(initial.data(), 1));

  const int64_t per_site = width + sources.taps() * (1 + packed.depth() * width / 64);
  const Team team(context, capped_product({output.rows(), per_site}) / 2);
  const int64_t for_cache = kTileBytes / (width * int64_t{sizeof(R)});
  const int64_t for_threads = output.rows() / (4 * team.tasks_wanted());
  const Pieces tiles{output.rows(),
                     std::clamp<int64_t>(std::min(for_cache, for_threads), 96, Pairs::kMaxTile)};
  const Scratch<R> all_sums(context, std::min<int64_t>(team.size(), tiles.count()),
                            (tiles[0].size() + 1) * width);
  team.for_each(tiles.count(), [&](int64_t task, int thread) {
    const Range tile = tiles[task];
    R* sums = all_sums.row(thread);
    for (int64_t row = 0; row <= tile.size(); ++row) {
      copy_row(initial.data(), width, sums + row * width);
    }
    for (int64_t tap = 0; tap < sources.taps() && packed.depth() > 0; ++tap) {
      add_tap(inputs, packed, sources, tap, tile, sums);
    }
    write_tile(output, 0, tile, {0, channels}, row_major(sums, width));
  });
}

}  // namespace
}  // namespace voxops::ops::sparse::sparse_conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::sparse::sparse_conv {

void convolve_on_cpu(const ConstTable& features, const ConstTable& weight,
                     const std::optional<ConstTable>& bias, const Rulebook& sources,
                     const Table& output, const Context& context) {
  with_real_type(output.dtype(), [&]<class R>(R) {
    VOXOPS_DISPATCH(convolve<R>)(features, weight, bias, sources, output, context);
  });
}

void gather_on_cpu(const ConstTable& features, const Rulebook& sources, void* windows,
                   const Context& context) {
  const cpu::DenseRows rows(features, context);
  const cpu::Team team(context, sources.sites() * sources.taps() * rows.columns());
  with_float_type(rows.dtype(), [&]<class T>(T) {
    team.for_each(sources.sites(), [&](int64_t site, int /*thread*/) {
      auto* to = static_cast<Raw<T>*>(windows) + site * sources.taps() * rows.columns();
      for (int64_t tap = 0; tap < sources.taps(); ++tap) {
        const int32_t row = sources[tap][site];
        to = sources.names_row(row)
                 ? std::copy_n(rows.first<Raw<T>>(0) + row * rows.stride(), rows.columns(), to)
                 : std::fill_n(to, rows.columns(), Raw<T>{0});
      }
    });
  });
}

}  // namespace voxops::ops::sparse::sparse_conv
#endif
