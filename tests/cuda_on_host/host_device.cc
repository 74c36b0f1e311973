#include "host_device.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "poison.h"

namespace voxops::test {
namespace {

constexpr int kWarp = 32;
constexpr int kMostThreads = 1024;

Blocks device_memory;

class DeviceScratch final : public std::pmr::memory_resource {
  void* do_allocate(size_t bytes, size_t alignment) override {
    void* data = std::pmr::new_delete_resource()->allocate(bytes, alignment);
    add_device_memory(std::memset(data, 0xFF, bytes), bytes);
    return data;
  }
  void do_deallocate(void* data, size_t bytes, size_t alignment) override {
    remove_device_memory(data);
    std::pmr::new_delete_resource()->deallocate(data, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

int most_threads_of([[maybe_unused]] const void* kernel) {
#ifdef VOXOPS_SEES_LAUNCH_BOUNDS
  // With no bounds, nvcc may give each thread 255 of a block's 65,536 registers.
  constexpr int kSafeWithoutBounds = 256;
  constexpr std::string_view kBranchTarget = "\xF3\x0F\x1E\xFA";  // endbr64 may come first
  constexpr char kNop = '\x90';
  std::string_view code(static_cast<const char*>(kernel), 64);
  if (code.starts_with(kBranchTarget)) code.remove_prefix(kBranchTarget.size());
  const auto warps = static_cast<int>(code.find_first_not_of(kNop));
  return warps == 0 ? kSafeWithoutBounds : warps * kWarp;
#else
  return kMostThreads;
#endif
}

}  // namespace

void add_device_memory(const void* data, size_t bytes) {
  device_memory[data] = bytes;
  set_access(data, bytes, Access::kForbidden);
}

void remove_device_memory(const void* data) {
  set_access(data, device_memory.at(data), Access::kAllowed);
  device_memory.erase(data);
}

std::pmr::memory_resource* device_scratch() {
  static DeviceScratch scratch;
  return &scratch;
}

void run_on_device(std::string_view kind, const Context& context,
                   const std::function<void()>& work) {
  set_access(device_memory, Access::kAllowed);
  watcher == nullptr ? work() : watcher->watch(kind, context, work);
  set_access(device_memory, Access::kForbidden);
}

void check_launch(const void* address, int blocks, int threads) {
  const auto require = [&](bool holds, const char* rule) {
    if (holds) return;
    std::fprintf(stderr, "cannot launch %d blocks of %d threads: %s\n", blocks, threads, rule);
    std::abort();
  };
  require(blocks > 0 && threads > 0, "the grid is empty");
  require(threads <= kMostThreads, "no GPU has blocks so large");
  require(threads % kWarp == 0, "the harness runs only whole warps");
  require(threads <= most_threads_of(address), "the kernel needs larger __launch_bounds__");
}

}  // namespace voxops::test
