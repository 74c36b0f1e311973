// Strided copy, transpose and type conversion in one routine, so that kernels need few variants.
#pragma once

#include <cstdint>

#include "tensor/matrix.h"

namespace voxops::cpu {

// The two have the same type, or one is float32 and the other a half type.
void copy_matrix(ConstMatrix from, Matrix to, int64_t rows, int64_t columns);

}  // namespace voxops::cpu
