#include "entry_points.h"

#include <algorithm>
#include <cstddef>
#include <vector>

namespace voxops::fuzz {
namespace {

std::vector<const EntryPoint*>& registry() {
  static std::vector<const EntryPoint*> all;
  return all;
}

}  // namespace

EntryPoint::EntryPoint(const char* name, void (*call)(Trial& trial)) noexcept
    : name(name), call(call) {
  registry().insert(std::ranges::upper_bound(registry(), this->name, {}, &EntryPoint::name), this);
}

std::span<const EntryPoint* const> entry_points() { return registry(); }

Verdict try_call(const EntryPoint& entry_point, std::span<const uint8_t> bytes, Mode mode) {
  Trial trial(bytes, mode);
  entry_point.call(trial);
  return trial.verdict();
}

}  // namespace voxops::fuzz

// The first byte chooses the function.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace voxops::fuzz;
  if (size == 0) return 0;
  try_call(*entry_points()[data[0] % entry_points().size()], {data + 1, size - 1}, Mode::kThorough);
  return 0;
}
