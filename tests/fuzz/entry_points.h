// How to call each function of include/voxops.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "trial.h"

namespace voxops::fuzz {

struct EntryPoint {
  std::string_view name;
  void (*call)(Trial& trial);
};

std::span<const EntryPoint> entry_points();

// The first byte says which.
const EntryPoint& entry_point_of(std::span<const uint8_t> bytes);
Verdict try_call(std::span<const uint8_t> bytes, Mode mode);

}  // namespace voxops::fuzz
