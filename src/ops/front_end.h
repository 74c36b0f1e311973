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
// The outputs are all zero if any of `factors` is empty, as a sum of no terms is. They are then
// cleared here. So a kernel never gets an empty factor, and always has an element to write. It
// cannot meet an empty view whose other axes are too long to loop over.
bool needs_kernel(std::initializer_list<std::optional<View>> outputs,
                  std::initializer_list<ConstView> factors, const Context& context);

void clear(const View& view, const Context& context);

// Throws unless each lies in `allowed`. On CUDA that would mean waiting for the device, so this
// does nothing, and kernels skip an index that is out of range.
void check_indices(const Check& check, std::string_view name, const ConstView& indices,
                   Range allowed, const Context& context);

}  // namespace voxops::ops
