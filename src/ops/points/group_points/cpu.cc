// The forward passes take a block of channels at a time, so that its rows stay in cache. A task
// gathers some outputs' rows in a staging buffer, and transposes them to channels-first as it
// writes.
#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "cpu/dense_planes.h"
#include "cpu/isa.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "ops/points/group_points/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/points/group_points/cpu.cc"
#include <hwy/foreach_target.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::group_points::HWY_NAMESPACE {
namespace {

using namespace cpu::HWY_NAMESPACE;

constexpr int64_t kBlock = 16;
constexpr int64_t kOutputsAtOnce = 256;

// The features in blocks of channels: repacked channels-last if `wanted`, and otherwise in place.
template <class T>
class Blocks {
 public:
  Blocks(const ConstTable& features, bool wanted, const Team& team, const Context& context)
      : features_(features),
        packed_(context, wanted && !features.has_dense_rows() ? features.elements() : 0) {
    if (packed_.data() == nullptr) return;
    const Pieces blocks{features.columns(), kBlock}, stretches{features.rows(), 2048};
    const int64_t per_batch = blocks.count() * stretches.count();
    team.for_each(features.batches() * per_batch, [&](int64_t task, int /*thread*/) {
      const Range channels = blocks[task % per_batch / stretches.count()];
      const Range points = stretches[task % stretches.count()];
      read_tile(features, task / per_batch, points, channels,
                packed(task / per_batch, channels).from(points.begin, 0));
    });
  }

  ConstMatrix of(int64_t batch, Range channels) const {
    if (packed_.data() != nullptr) return packed(batch, channels);
    return features_.at(batch, 0).from(0, channels.begin);
  }

 private:
  Matrix packed(int64_t batch, Range channels) const {
    return row_major(&packed_[(batch * features_.columns() + channels.begin) * features_.rows()],
                     channels.size());
  }

  const ConstTable& features_;
  Scratch<T> packed_;
};

struct Tile {
  int64_t batch;
  Range outputs;
  Range channels;
  const int64_t* indices;
};

// `make_rows(tile, stage)` fills the staging buffer, and returns it as a matrix with a row of
// Staged for each output.
template <class Staged, class MakeRows>
void gather_by(const Gather& job, const Team& team, const Context& context,
               const MakeRows& make_rows) {
  const Terms& terms = job.terms;
  const Pieces tiles{job.output.rows(), std::min(kOutputsAtOnce, terms.outputs_with(2048))};
  const Pieces blocks{job.output.columns(), kBlock};
  const int64_t per_batch = blocks.count() * tiles.count();
  const Scratch<int64_t> buffer(context, team.size(), terms.of(tiles[0]).size());
  team.for_each(job.output.batches() * per_batch, [&](int64_t task, int thread) {
    const int64_t batch = task / per_batch;
    const Range outputs = tiles[task % tiles.count()];
    const Tile tile{
        batch, outputs, blocks[task % per_batch / tiles.count()],
        indices_as_int64(terms.indices, batch, terms.of(outputs), buffer.row(thread)).data()};
    alignas(kCacheLine) std::array<Staged, kOutputsAtOnce * kBlock> stage;
    write_tile(job.output, tile.batch, tile.outputs, tile.channels, make_rows(tile, stage.data()));
  });
}

template <class T>
ConstMatrix copy_tile(const ConstMatrix features, const Tile& tile, T* const stage) {
  const std::span indices(tile.indices, tile.outputs.size());
  const int64_t width = tile.channels.size();
  const T* from = static_cast<const T*>(features.data);
  T* to = stage;
  if (features.column_stride == 1 && width >= 4) {
    // With a constant width the loop is short, so that many rows' misses overlap.
    const auto copy = [&](auto count) HWY_ATTR {
      for (const int64_t index : indices) {
        copy_row(from + index * features.row_stride, count, to);
        to += count;
      }
    };
    width == kBlock ? copy(std::integral_constant<int64_t, kBlock>()) : copy(width);
    return row_major(stage, width);
  }
  for (int64_t c = 0; c < width; ++c) {
    const T* plane = from + c * features.column_stride;
    HWY_UNROLL(4)
    for (const int64_t index : indices) *to++ = plane[index * features.row_stride];
  }
  return column_major(stage, tile.outputs.size());
}

template <class T>
void copy_rows(const Gather& job, const Team& team, const Context& context) {
  // Packing pays only for whole vectors of channels, of which a fair share is read.
  const bool packed = job.features.columns() >= 8 && 2 * job.output.rows() >= job.features.rows();
  const Blocks<T> blocks(job.features, packed, team, context);
  gather_by<T>(job, team, context, [&](const Tile& tile, T* stage) {
    return copy_tile(blocks.of(tile.batch, tile.channels), tile, stage);
  });
}

// `weights` has `per_output` for each of the tile's outputs.
template <class T, class D = hn::CappedTag<Real<T>, kBlock>>
void blend_tile(const ConstMatrix features, const Tile tile, const Real<T>* weights,
                int64_t per_output, Real<T>* to) {
  const D d;
  const int64_t width = tile.channels.size();
  if constexpr (kLanes<D> > 1) {
    if (width < kLanes<D>) {
      return blend_tile<T, hn::Half<D>>(features, tile, weights, per_output, to);
    }
  }
  for (int64_t column = 0; column < width; column += 2 * kLanes<D>) {
    // A partial last vector overlaps the one before it.
    const int64_t a = std::min(column, width - kLanes<D>);
    const int64_t b = std::min(column + kLanes<D>, width - kLanes<D>);
    for (int64_t i = 0; i < tile.outputs.size(); ++i) {
      auto sum_a = hn::Zero(d), sum_b = sum_a;
      for (int64_t j = i * per_output; j < (i + 1) * per_output; ++j) {
        const T* row = static_cast<const T*>(features.data) + tile.indices[j] * features.row_stride;
        sum_a = hn::MulAdd(hn::Set(d, weights[j]), load(d, row + a), sum_a);
        sum_b = hn::MulAdd(hn::Set(d, weights[j]), load(d, row + b), sum_b);
      }
      hn::StoreU(sum_a, d, to + i * width + a);
      hn::StoreU(sum_b, d, to + i * width + b);
    }
  }
}

template <class T>
void blend_rows(const Gather& job, const ConstTable& weights, const Team& team,
                const Context& context) {
  using R = Real<T>;
  const Blocks<T> blocks(job.features, true, team, context);
  const DensePlanes<R> dense_weights(weights, false, context);
  gather_by<R>(job, team, context, [&](const Tile& tile, R* stage) {
    const int64_t first = tile.batch * weights.rows() + tile.outputs.begin * job.terms.per_output;
    blend_tile<T>(blocks.of(tile.batch, tile.channels), tile, dense_weights.data() + first,
                  job.terms.per_output, stage);
    return row_major(stage, tile.channels.size());
  });
}

void gather_rows(const Gather& job, const Context& context) {
  const Team team(context, job.output.elements() * (1 + job.terms.per_output));
  with_float_type(job.features.dtype(), [&]<class T>(T) {
    job.weights ? blend_rows<T>(job, *job.weights, team, context)
                : copy_rows<T>(job, team, context);
  });
}

}  // namespace
}  // namespace voxops::ops::points::group_points::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::points::group_points {

void gather_on_cpu(const Gather& job, const Context& context) {
  VOXOPS_DISPATCH(gather_rows)(job, context);
}

}  // namespace voxops::ops::points::group_points
#endif
