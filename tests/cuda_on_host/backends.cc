// The back ends that the kernel tests meet here: the CPU, and CUDA's kernels on host threads.
#include "backends.h"

#include <cstring>

#include "host_threads.h"

namespace voxops::test {
namespace {

// Starts as NaN, so that a read before the first write shows.
class DeviceMemory final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t alignment) override {
    return std::memset(std::pmr::new_delete_resource()->allocate(bytes, alignment), 0xFF, bytes);
  }
  void do_deallocate(void* data, size_t bytes, size_t alignment) override {
    std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

}  // namespace

std::vector<std::string_view> backends() { return {"cpu", "cuda", "cuda_deterministic_64bit"}; }

Context select_backend(std::string_view name) {
  if (name == "cpu") return {};
  static DeviceMemory memory;
  HostDevice::wide_offsets = name != "cuda";
  return {.scratch = &memory, .cuda = Cuda{}, .deterministic = name != "cuda"};
}

int64_t guard_bytes() { return 0; }

}  // namespace voxops::test
