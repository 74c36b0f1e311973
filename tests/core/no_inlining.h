// Comes first in each of the core's files in a sanitized build. With every access checked, kernels
// that are inlined and unrolled by force take many minutes to compile.
#pragma once

#include <hwy/base.h>

#ifndef __clang_analyzer__  // clang-tidy reads the code as it ships
#undef HWY_FLATTEN
#define HWY_FLATTEN
#undef HWY_INLINE
#define HWY_INLINE inline
#undef HWY_UNROLL
#define HWY_UNROLL(factor)
#endif
