#include "host_memory.h"

#include <pthread.h>

#include <atomic>
#include <cstddef>

#include "poison.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer's own
extern "C" int __sanitizer_install_malloc_and_free_hooks(void (*)(const void*, size_t),
                                                         void (*)(const void*));

namespace voxops::test {
namespace {

// Not a thread_local, whose first use would allocate inside the hooks.
std::atomic<pthread_t> tracked_thread{};
Blocks host_blocks;

template <class Body>
void untracked(const Body& body) {
  const pthread_t thread = tracked_thread.exchange({});
  body();
  tracked_thread = thread;
}

void note_host_block(const void* data, size_t bytes) {
  if (tracked_thread == pthread_self()) untracked([&] { host_blocks[data] = bytes; });
}

const std::byte* end_of_stack() {
  pthread_attr_t attributes;
  void* lowest = nullptr;
  size_t bytes = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return static_cast<std::byte*>(lowest) + bytes;
}

// Not inlined, so that its frame, with its copy of `work`, lies below all that it hides.
[[gnu::noinline]] void run_hiding_callers(const std::function<void()>& work) {
  thread_local const std::byte* const end = end_of_stack();
  const auto* callers = static_cast<std::byte*>(__builtin_dwarf_cfa());
  const std::function<void()> copy = work;  // NOLINT(performance-unnecessary-copy-initialization)
  set_access(host_blocks, Access::kForbidden);
  set_access(callers, end - callers, Access::kForbidden);
  copy();
  set_access(callers, end - callers, Access::kAllowed);
  set_access(host_blocks, Access::kAllowed);
}

}  // namespace

void start_tracking_host_blocks() {
  [[maybe_unused]] static const int hooked =
      __sanitizer_install_malloc_and_free_hooks(note_host_block, forget_host_block);
  tracked_thread = pthread_self();
}

void stop_tracking_host_blocks() {
  tracked_thread = pthread_t{};
  host_blocks.clear();
}

void forget_host_block(const void* data) {
  if (tracked_thread == pthread_self()) untracked([&] { host_blocks.erase(data); });
}

void run_without_host_memory(const std::function<void()>& work) {
  untracked([&] { run_hiding_callers(work); });
}

}  // namespace voxops::test
