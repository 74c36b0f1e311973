// The checks of stacked clouds.
#pragma once

#include <string_view>

#include "base/check.h"
#include "tensor/clouds.h"
#include "voxops/context.h"
#include "voxops/stacked.h"

namespace voxops::ops {

// `columns` may be kAny.
Clouds checked_stack(const Check& check, std::string_view name, const Stacked& stack,
                     int64_t columns, const Context& context);

// The queries or boxes of `points`, which have been checked.
Clouds checked_stack_beside(const Check& check, std::string_view name, const Stacked& stack,
                            int64_t columns, const Stacked& points, const Context& context);

}  // namespace voxops::ops
