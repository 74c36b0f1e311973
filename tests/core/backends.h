// What the kernel tests run on. Each test program defines these.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "voxops/context.h"

namespace voxops::test {

std::vector<std::string_view> backends();

// Returns the context that reaches it.
Context select_backend(std::string_view name);

// On each side of an array. None under AddressSanitizer, whose redzones also catch reads.
int64_t guard_bytes();

}  // namespace voxops::test
