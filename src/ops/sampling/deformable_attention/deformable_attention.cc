#include "voxops/deformable_attention.h"

#include "ops/deformable.h"

namespace voxops {
namespace {

primitives::bilinear::Job checked_attention(const Check& check, const ConstView& value,
                                            const ConstView& shapes, const ConstView& starts,
                                            const ConstView& locations, const ConstView& weights,
                                            AttentionMode mode, const Context& context) {
  using primitives::bilinear::Rule;
  check.option("mode", mode, AttentionMode::kDiscrete);
  check.floating("value", value);
  check.shape("value", value, "(B, S, M, D)", {kAny, kAny, kAny, kAny});
  check.fits_int32("value", value.shape, value.shape[1]);
  check.shape("shapes", shapes, "(L, 2)", {kAny, 2});
  const int64_t batches = value.shape[0], rows = value.shape[1], heads = value.shape[2],
                levels = shapes.shape[0];
  check.shape("starts", starts, {levels});
  ops::check_samples(check, "locations", locations, value.dtype,
                     "(B, Q, M, L, P, 2) with value's B and M, and shapes' L",
                     {batches, kAny, heads, levels, kAny, 2});
  const int64_t queries = locations.shape[1], points = locations.shape[4];
  ops::check_samples(check, "weights", weights, value.dtype, "(B, Q, M, L, P) as locations do",
                     {batches, queries, heads, levels, points});
  check.fits_int32("weights", weights.shape, levels * points);
  return {.sizes = {.batches = batches,
                    .rows = rows,
                    .queries = queries,
                    .heads = heads,
                    .samples = levels * points,
                    .groups = 1,
                    .width = value.shape[3],
                    .sharing = 1},
          .rows = {value, 3},
          .maps = ops::checked_maps(check, shapes, starts, points, "value", rows, context),
          .rule = mode == AttentionMode::kDiscrete ? Rule::kDiscrete : Rule::kScaled,
          .locations = locations.data,
          .weights = weights.data};
}

Dims attended_shape(const ConstView& value, const ConstView& locations) {
  return {value.shape[0], locations.shape[1], value.shape[2], value.shape[3]};
}

}  // namespace

void deformable_attention(const ConstView& value, const ConstView& shapes, const ConstView& starts,
                          const ConstView& locations, const ConstView& weights, AttentionMode mode,
                          const View& output, const Context& context) {
  const Check check("deformable_attention");
  const auto job =
      checked_attention(check, value, shapes, starts, locations, weights, mode, context);
  check.contiguous_output("output", output, value.dtype, attended_shape(value, locations));
  if (!ops::needs_kernel({output}, {value, weights}, context)) return;
  ops::sum_samples(job, output, context);
}

void deformable_attention_backward(const ConstView& grad_output, const ConstView& value,
                                   const ConstView& shapes, const ConstView& starts,
                                   const ConstView& locations, const ConstView& weights,
                                   AttentionMode mode, const std::optional<View>& grad_value,
                                   const std::optional<View>& grad_locations,
                                   const std::optional<View>& grad_weights,
                                   const Context& context) {
  const Check check("deformable_attention_backward");
  const auto job =
      checked_attention(check, value, shapes, starts, locations, weights, mode, context);
  check.dtype("grad_output", grad_output, value.dtype);
  check.shape("grad_output", grad_output, attended_shape(value, locations));
  ops::check_gradient(check, "grad_value", grad_value, value);
  ops::check_gradient(check, "grad_locations", grad_locations, locations);
  ops::check_gradient(check, "grad_weights", grad_weights, weights);
  if (!ops::needs_kernel({grad_value, grad_locations, grad_weights}, {value, weights}, context)) {
    return;
  }
  ops::differentiate_samples(job, grad_output, {grad_value, grad_locations, grad_weights}, context);
}

}  // namespace voxops
