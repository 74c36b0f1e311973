// Lets one kernel decide whether a later one has work to do, with no wait for the host.
#pragma once

namespace voxops::cuda {

struct Condition {
  const bool* flag = nullptr;  // in device memory; without one, the condition always holds
  bool wanted = true;

  constexpr bool holds() const { return flag == nullptr || *flag == wanted; }
};

}  // namespace voxops::cuda
