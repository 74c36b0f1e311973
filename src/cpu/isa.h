// Which instruction set the kernels run on.
#pragma once

#include <hwy/detect_targets.h>

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

namespace voxops::cpu {

// The names of those that this build and this processor both have, widest last.
std::vector<std::string_view> available_isas();

// The widest, unless the environment variable VOXOPS_ISA or `force_isa` names another.
std::string_view active_isa();
void force_isa(std::string_view name);

// The active instruction set's index in the table of VOXOPS_DISPATCH.
size_t active_isa_slot();

}  // namespace voxops::cpu

// The active instruction set's copy of a function that foreach_target.h has compiled for each.
#if HWY_ARCH_X86
#define VOXOPS_DISPATCH(function)                           \
  (std::array<decltype(&HWY_STATIC_DISPATCH(function)), 3>{ \
      HWY_CHOOSE_SSE2(function), HWY_CHOOSE_AVX2(function), \
      HWY_CHOOSE_AVX3(function)}[::voxops::cpu::active_isa_slot()])
#else
#define VOXOPS_DISPATCH(function) HWY_STATIC_DISPATCH(function)
#endif
