// A task puts some outputs' rows together on a stage, a block of channels at a time, and turns them
// channels-first as it writes them.
#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "group_points/kernels.h"
#include "runtime/isa.h"
#include "runtime/planes.h"
#include "runtime/row_sums.h"
#include "runtime/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "group_points/cpu.cc"
#include <hwy/foreach_target.h>

#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

using grouping::Gather;

constexpr int64_t kOutputsAtOnce = 256;
constexpr int64_t kBlockBytes = 128;

// `make_rows(batch, outputs, indices, channels, stage)` fills a row of Staged for each
// output.
template <class Staged, class MakeRows>
void gather_by(const Gather& job, const Team& team, const Context& context,
               const MakeRows& make_rows) {
  const Pieces tiles{
      job.output.rows(),
      std::max<int64_t>(kOutputsAtOnce / std::max<int64_t>(job.per_output / 8, 1), 1)};
  constexpr int64_t kChannels = kBlockBytes / sizeof(Staged);
  const Scratch<int64_t> indices(context, team.size(), tiles.step * job.per_output);
  const Scratch<Staged> stage(context, team.size(), tiles.step * kChannels);
  team.for_each(job.output.batches() * tiles.count(), [&](int64_t task, int member) {
    const int64_t batch = task / tiles.count();
    const Range outputs = tiles[task % tiles.count()];
    read_indices(job.indices, batch, {outputs.begin * job.per_output, outputs.end * job.per_output},
                 indices.row(member));
    for_each_piece({0, job.output.columns()}, kChannels, [&](Range channels) {
      make_rows(batch, outputs, indices.row(member), channels, stage.row(member));
      job.output.write(batch, outputs, channels, row_major(stage.row(member), channels.size()));
    });
  });
}

template <class T>
void copy_rows(const Gather& job, const Team& team, const Context& context) {
  // Turning the features pays only if a fair share of them is read.
  const bool turned = 8 * job.output.rows() >= job.features.rows();
  const auto rows =
      turned ? std::optional<Rows>(std::in_place, job.features, context) : std::nullopt;
  gather_by<T>(job, team, context,
               [&](int64_t batch, Range outputs, const int64_t* indices, Range channels, T* to)
                   HWY_ATTR {
                     const int64_t width = channels.size(),
                                   stride = rows ? rows->stride() : job.features.row_stride();
                     const T* from = rows ? rows->template first<T>(batch)
                                          : static_cast<const T*>(job.features.at(batch, 0).data);
                     const int64_t step = rows ? 1 : job.features.column_stride();
                     for (const int64_t index : std::span(indices, outputs.size())) {
                       const T* row = from + index * stride + channels.begin * step;
                       if (rows) {
                         copy_row(row, width, to);
                       } else {
                         for (int64_t c = 0; c < width; ++c) to[c] = row[c * step];
                       }
                       to += width;
                     }
                   });
}

// Both arrays are (outputs, per_output).
template <class R>
struct Terms {
  const int64_t* indices;
  const R* weights;
  int64_t outputs;
  int64_t per_output;
};

template <class T, class D = hn::ScalableTag<Real<T>>>
void blend(const T* rows, int64_t stride, int64_t width, const Terms<Real<T>> terms, Real<T>* to) {
  const D d;
  if constexpr (kLanes<D> > 1) {
    if (width < kLanes<D>) return blend<T, hn::Half<D>>(rows, stride, width, terms, to);
  }
  const auto [indices, weights, outputs, per_output] = terms;
  for (int64_t i = 0; i < outputs; ++i, to += width) {
    for (int64_t column = 0; column < width; column += 2 * kLanes<D>) {
      // A vector that would stick out of the row steps back over its neighbour.
      const int64_t a = std::min(column, width - kLanes<D>);
      const int64_t b = std::min(column + kLanes<D>, width - kLanes<D>);
      auto sum_a = hn::Zero(d), sum_b = sum_a;
      for (int64_t j = i * per_output; j < (i + 1) * per_output; ++j) {
        const T* row = rows + indices[j] * stride;
        sum_a = hn::MulAdd(hn::Set(d, weights[j]), load(d, row + a), sum_a);
        sum_b = hn::MulAdd(hn::Set(d, weights[j]), load(d, row + b), sum_b);
      }
      hn::StoreU(sum_a, d, to + a);
      hn::StoreU(sum_b, d, to + b);
    }
  }
}

template <class T>
void blend_rows(const Gather& job, const ConstTable& weights, const Team& team,
                const Context& context) {
  using R = Real<T>;
  const Rows rows(job.features, context);
  const Planes<R> dense_weights(weights, false, context);
  const int64_t k = job.per_output;
  gather_by<R>(job, team, context,
               [&](int64_t batch, Range outputs, const int64_t* indices, Range channels, R* to) {
                 const R* own = dense_weights.data() + batch * weights.rows() + outputs.begin * k;
                 blend(rows.first<T>(batch) + channels.begin, rows.stride(), channels.size(),
                       {indices, own, outputs.size(), k}, to);
               });
}

void gather_rows(const Gather& job, const Context& context) {
  const Team team(context, job.output.elements() * (1 + job.per_output));
  with_float_type(job.features.dtype(), [&]<class T>(T) {
    job.weights ? blend_rows<T>(job, *job.weights, team, context)
                : copy_rows<T>(job, team, context);
  });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void grouping::gather_on_cpu(const Gather& job, const Context& context) {
  VOXOPS_DISPATCH(gather_rows)(job, context);
}

void grouping::scatter_on_cpu(const ConstTable& grad_output, const ConstTable& indices,
                              const Table& sums, const Context& context) {
  const auto find_cells = [&](int64_t batch, Range rows, int64_t* cells) {
    read_indices(indices, batch, rows, cells);
  };
  RowSums({sums.batches(), indices.rows(), sums.rows(), sums.columns()}, find_cells, context)
      .sum(Rows(grad_output, context), sums);
}

}  // namespace voxops
#endif
