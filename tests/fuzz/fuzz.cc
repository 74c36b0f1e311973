// What libFuzzer and the replays call.
#include <cstddef>
#include <cstdint>
#include <span>

#include "entry_points.h"

namespace voxops::fuzz {

const EntryPoint& entry_point_of(std::span<const uint8_t> bytes) {
  return entry_points()[Draw(bytes).below(std::ssize(entry_points()))];
}

Verdict try_call(std::span<const uint8_t> bytes, Mode mode) {
  Trial trial(bytes.subspan(bytes.empty() ? 0 : 1), mode);
  entry_point_of(bytes).call(trial);
  return trial.verdict();
}

}  // namespace voxops::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  voxops::fuzz::try_call({data, size}, voxops::fuzz::Mode::kThorough);
  return 0;
}
