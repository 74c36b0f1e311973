// What every operator's front end does between its checks and its kernels, on any device.
#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "base/backend.h"
#include "base/check.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops {

// The one convention for empty arguments: a front end calls a kernel only if this returns true.
//
// It returns false if no output has an element, which also keeps kernels from looping over a shape
// such as (2^40, 0). It also returns false, after clearing the outputs, if any of `zero_if_empty`
// is empty: a sum of no terms is zero. One of several outputs may still be empty in a kernel.
bool needs_kernel(std::initializer_list<std::optional<View>> outputs,
                  std::initializer_list<ConstView> zero_if_empty, const Context& context);

void clear(const View& view, const Context& context);

// Throws unless each lies in `allowed`. On CUDA that would mean waiting for the device, so this
// does nothing, and kernels skip an index that is out of range.
void check_indices(const Check& check, std::string_view name, const ConstView& indices,
                   Range allowed, const Context& context);

// The rows that a forward pass took its extremes from. Kernels only compare them.
void check_winners(const Check& check, const ConstView& winners, const Dims& shape);

}  // namespace voxops::ops
