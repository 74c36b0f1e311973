// A GPU, played by the host: the work that it accepts, and memory that only that work may touch.
#pragma once

#include <cstddef>
#include <functional>
#include <memory_resource>
#include <string_view>

#include "voxops/context.h"

namespace voxops::test {

// Until it is removed, AddressSanitizer stops host code that touches this memory.
void add_device_memory(const void* data, size_t bytes);
void remove_device_memory(const void* data);

// Its blocks start as NaN, so that a read before the first write shows.
std::pmr::memory_resource* device_scratch();

// Runs `work` at once, as the device. A test may use this to look into scratch.
void run_on_device(std::string_view kind, const Context& context,
                   const std::function<void()>& work);

// Stops the program if a GPU would, or might, refuse this grid for the kernel at `address`.
void check_launch(const void* address, int blocks, int threads);

// Sees each launch, memset and sort.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void watch(std::string_view kind, const Context& context,
                     const std::function<void()>& work) = 0;  // calls `work`
};

inline Watcher* watcher = nullptr;

}  // namespace voxops::test

// A kernel's pointer must lead to its bounds, and no attribute of a type can hold a number. So the
// compiler is asked to start the kernel with a NOP for each warp, which `check_launch` counts.
#if defined(__x86_64__) && !defined(__clang__)
#define VOXOPS_SEES_LAUNCH_BOUNDS
#define VOXOPS_LAUNCH_BOUNDS(threads) __attribute__((patchable_function_entry((threads) / 32)))
#else
#define VOXOPS_LAUNCH_BOUNDS(threads)
#endif
