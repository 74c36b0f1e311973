// Arguments that the deformable operators share.
#pragma once

#include <optional>

#include "arguments.h"

namespace voxops::fuzz {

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

inline constexpr Values kOnAndOff{-0.2, 1.2};

}  // namespace voxops::fuzz
