#include "voxops/deform_conv2d.h"
#include "voxops/deformable_aggregation.h"
#include "voxops/deformable_attention.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

// Most maps fit in so many rows, and a few do not.
struct Maps {
  Maps(Trial& t, const Dims& of_shapes, const Dims& of_starts)
      : side(t.draw().among({2, 5, 30})),
        rows(t.errs_one_in(16) ? t.size(3000) : side * side + side),
        shapes(t.input(t.index_type(), of_shapes, below(side + 1))),
        starts(t.input(t.index_type(), of_starts, below(side + 1))) {}

  int64_t side;
  int64_t rows;
  ConstView shapes;
  ConstView starts;
};

// The locations and weights of samples of `rows`, and for a backward pass all three gradients.
struct Samples {
  Samples(Trial& t, const ConstView& rows, const Dims& of_locations, const Dims& of_weights,
          Values places, bool backward)
      : dtype(is_half(rows.dtype) ? DType::kFloat32 : rows.dtype),
        locations(t.input(dtype, of_locations, places, Reads::kAll, kContiguous)),
        weights(t.input(dtype, of_weights, {}, Reads::kAll, kContiguous)) {
    if (!backward) return;
    grad_rows = t.optional_output(rows.dtype, rows.shape, kContiguous);
    grad_locations = t.optional_output(dtype, of_locations, kContiguous);
    grad_weights = t.optional_output(dtype, of_weights, kContiguous);
  }

  DType dtype;
  ConstView locations;
  ConstView weights;
  std::optional<View> grad_rows;
  std::optional<View> grad_locations;
  std::optional<View> grad_weights;
};

constexpr Values kOnAndOff{-0.2, 1.2};

template <bool kBackward>
void call_deformable_attention(Trial& t) {
  const Dims terms{t.size(2), t.size(300), t.size(3), t.size(3), t.size(9)};
  const Dims result{terms[0], terms[1], terms[2], t.size(70)};
  const Maps maps(t, {terms[3], 2}, {terms[3]});
  const auto value = t.input(t.float_type(), {terms[0], maps.rows, terms[2], result[3]});
  const Samples s(t, value, {terms[0], terms[1], terms[2], terms[3], terms[4], 2}, terms, kOnAndOff,
                  kBackward);
  const auto mode = t.option(AttentionMode::kDiscrete);
  if (!kBackward) {
    const auto to = t.output(value.dtype, result);
    return t.call([&](const Context& c) {
      deformable_attention(value, maps.shapes, maps.starts, s.locations, s.weights, mode, to, c);
    });
  }
  const auto grad = t.input(value.dtype, result);
  t.call([&](const Context& c) {
    deformable_attention_backward(grad, value, maps.shapes, maps.starts, s.locations, s.weights,
                                  mode, s.grad_rows, s.grad_locations, s.grad_weights, c);
  });
}

template <bool kBackward>
void call_deformable_aggregation(Trial& t) {
  const Dims terms{t.size(2), t.size(200), t.size(5), t.size(3), t.size(3), t.size(4)};
  const Dims result{terms[0], terms[1], times(terms[5], t.size(40))};
  const Maps maps(t, {terms[3], terms[4], 2}, {terms[3], terms[4]});
  const auto features = t.input(t.float_type(), {terms[0], maps.rows, result[2]});
  const Samples s(t, features, {terms[0], terms[1], terms[2], terms[3], 2}, terms, kOnAndOff,
                  kBackward);
  if (!kBackward) {
    const auto to = t.output(features.dtype, result);
    return t.call([&](const Context& c) {
      deformable_aggregation(features, maps.shapes, maps.starts, s.locations, s.weights, to, c);
    });
  }
  const auto grad = t.input(features.dtype, result);
  t.call([&](const Context& c) {
    deformable_aggregation_backward(grad, features, maps.shapes, maps.starts, s.locations,
                                    s.weights, s.grad_rows, s.grad_locations, s.grad_weights, c);
  });
}

template <bool kBackward>
void call_deformable_columns(Trial& t) {
  const Dims image{t.size(2), t.size(20), t.size(30), t.size(3), t.size(70)};
  const Dims taps{image[0], t.size(3000), image[3]}, result{taps[0], taps[1], taps[2], image[4]};
  const auto input = t.input(t.float_type(), image);
  const Samples s(t, input, {taps[0], taps[1], taps[2], 2}, taps, {-2, 9}, kBackward);
  if (!kBackward) {
    const auto to = t.output(input.dtype, result);
    return t.call(
        [&](const Context& c) { deformable_columns(input, s.locations, s.weights, to, c); });
  }
  const auto grad = t.input(input.dtype, result);
  t.call([&](const Context& c) {
    deformable_columns_backward(grad, input, s.locations, s.weights, s.grad_rows, s.grad_locations,
                                s.grad_weights, c);
  });
}

const EntryPoint kAttention("deformable_attention", call_deformable_attention<false>);
const EntryPoint kAttentionBackward("deformable_attention_backward",
                                    call_deformable_attention<true>);
const EntryPoint kAggregation("deformable_aggregation", call_deformable_aggregation<false>);
const EntryPoint kAggregationBackward("deformable_aggregation_backward",
                                      call_deformable_aggregation<true>);
const EntryPoint kColumns("deformable_columns", call_deformable_columns<false>);
const EntryPoint kColumnsBackward("deformable_columns_backward", call_deformable_columns<true>);

}  // namespace
}  // namespace voxops::fuzz
