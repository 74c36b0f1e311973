// Puts memory out of bounds for a while. Unlike a page's protection, this is exact to the byte.
#pragma once

#include <cstddef>
#include <map>

#ifndef VOXOPS_UNDER_TSAN
// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer's own, whose header clang-tidy lacks
extern "C" void __asan_poison_memory_region(const volatile void* data, size_t bytes);
extern "C" void __asan_unpoison_memory_region(const volatile void* data, size_t bytes);
// NOLINTEND(bugprone-reserved-identifier)
#endif

namespace voxops::test {

enum class Access : bool { kForbidden, kAllowed };

inline void set_access([[maybe_unused]] const void* data, [[maybe_unused]] size_t bytes,
                       [[maybe_unused]] Access access) {
#ifndef VOXOPS_UNDER_TSAN
  const bool allowed = access == Access::kAllowed;
  (allowed ? __asan_unpoison_memory_region : __asan_poison_memory_region)(data, bytes);
#endif
}

// Their sizes, by address.
using Blocks = std::map<const void*, size_t>;

inline void set_access(const Blocks& blocks, Access access) {
  for (const auto& [data, bytes] : blocks) set_access(data, bytes, access);
}

}  // namespace voxops::test
