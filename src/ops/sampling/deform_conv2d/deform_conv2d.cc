#include "voxops/deform_conv2d.h"

#include "ops/deformable.h"

namespace voxops {
namespace {

// A tap is a query with one sample, and an offset group is a head.
primitives::bilinear::Job checked_columns(const Check& check, const ConstView& input,
                                          const ConstView& positions, const ConstView& mask) {
  if (input.dtype != DType::kFloat64) check.dtype("input", input, DType::kFloat32);
  check.shape("input", input, "(B, H, W, G, D)", {kAny, kAny, kAny, kAny, kAny});
  const int64_t batches = input.shape[0], pixels = input.shape[1] * input.shape[2],
                groups = input.shape[3];
  check.fits_int32("input", input.shape, pixels);
  ops::check_samples(check, "positions", positions, input.dtype,
                     "(B, T, G, 2) with input's B and G", {batches, kAny, groups, 2});
  const int64_t taps = positions.shape[1];
  ops::check_samples(check, "mask", mask, input.dtype, "(B, T, G) as positions do",
                     {batches, taps, groups});
  return {
      .sizes = {.batches = batches,
                .rows = pixels,
                .queries = taps,
                .heads = groups,
                .samples = 1,
                .groups = 1,
                .width = input.shape[4],
                .sharing = 1},
      .rows = {input, 4},
      .maps = primitives::bilinear::UncheckedMap{0, input.shape[1], input.shape[2]}.within(pixels),
      .rule = primitives::bilinear::Rule::kPixels,
      .locations = positions.data,
      .weights = mask.data};
}

Dims columns_shape(const ConstView& input, const ConstView& positions) {
  return {input.shape[0], positions.shape[1], input.shape[3], input.shape[4]};
}

}  // namespace

void deformable_columns(const ConstView& input, const ConstView& positions, const ConstView& mask,
                        const View& columns, const Context& context) {
  const Check check("deformable_columns");
  const auto job = checked_columns(check, input, positions, mask);
  check.contiguous_output("columns", columns, input.dtype, columns_shape(input, positions));
  if (!ops::needs_kernel({columns}, {input}, context)) return;
  ops::sum_samples(job, columns, context);
}

void deformable_columns_backward(const ConstView& grad_columns, const ConstView& input,
                                 const ConstView& positions, const ConstView& mask,
                                 const std::optional<View>& grad_input,
                                 const std::optional<View>& grad_positions,
                                 const std::optional<View>& grad_mask, const Context& context) {
  const Check check("deformable_columns_backward");
  const auto job = checked_columns(check, input, positions, mask);
  check.dtype("grad_columns", grad_columns, input.dtype);
  check.shape("grad_columns", grad_columns, columns_shape(input, positions));
  ops::check_gradient(check, "grad_input", grad_input, input);
  ops::check_gradient(check, "grad_positions", grad_positions, positions);
  ops::check_gradient(check, "grad_mask", grad_mask, mask);
  if (mask.empty()) return;  // so there is nothing to add to `grad_input` either
  if (!ops::needs_kernel({grad_input, grad_positions, grad_mask}, {input}, context)) return;
  ops::differentiate_samples(job, grad_columns, {grad_input, grad_positions, grad_mask, true},
                             context);
}

}  // namespace voxops
