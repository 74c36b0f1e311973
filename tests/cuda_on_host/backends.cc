// The back ends that the kernel tests meet here: the CPU, and CUDA's kernels on host threads.
#include "backends.h"

#include "host_device.h"
#include "host_threads.h"

namespace voxops::test {

std::vector<std::string_view> backends() { return {"cpu", "cuda", "cuda_deterministic_64bit"}; }

Context select_backend(std::string_view name) {
  if (name == "cpu") return {};
  HostDevice::wide_offsets = name != "cuda";
  return {.scratch = device_scratch(), .cuda = Cuda{}, .deterministic = name != "cuda"};
}

int64_t guard_bytes() { return 0; }

}  // namespace voxops::test
