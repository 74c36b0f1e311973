// The functions of include/voxops that the fuzzer calls. Each file in calls/ adds its own.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "trial.h"

namespace voxops::fuzz {

// Defining one, at namespace scope, adds it to `entry_points`.
struct EntryPoint {
  EntryPoint(const char* name, void (*call)(Trial& trial)) noexcept;

  std::string_view name;
  void (*call)(Trial& trial);
};

// By name. Complete once `main` has started.
std::span<const EntryPoint* const> entry_points();

Verdict try_call(const EntryPoint& entry_point, std::span<const uint8_t> bytes, Mode mode);

}  // namespace voxops::fuzz
