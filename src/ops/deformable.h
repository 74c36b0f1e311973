// What the front ends of the deformable operators share, round the bilinear primitive.
#pragma once

#include <optional>
#include <string_view>

#include "ops/front_end.h"
#include "primitives/bilinear/bilinear.h"

namespace voxops::ops {

// Locations or weights: contiguous, and in the type that arithmetic on `features` is done in.
void check_samples(const Check& check, std::string_view name, const ConstView& view, DType features,
                   std::string_view pattern, const Dims& expected);

// Of any view that has been checked, if it is wanted.
void check_gradient(const Check& check, std::string_view name, const std::optional<View>& gradient,
                    const ConstView& of);

// `shapes` is (..., 2) and `starts` (...). On the CPU, each map must lie within the `rows` of the
// argument called `name`. On CUDA, finding out would mean waiting for the device.
primitives::bilinear::MapTables checked_maps(const Check& check, const ConstView& shapes,
                                             const ConstView& starts, int64_t samples_each,
                                             std::string_view name, int64_t rows,
                                             const Context& context);

void sum_samples(const primitives::bilinear::Job& job, const View& sums, const Context& context);

struct SampleGradients {
  std::optional<View> rows;
  std::optional<View> locations;
  std::optional<View> weights;
  bool add_to_rows = false;
};

void differentiate_samples(const primitives::bilinear::Job& job, const ConstView& grad_sums,
                           const SampleGradients& gradients, const Context& context);

}  // namespace voxops::ops
