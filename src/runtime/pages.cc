#include "runtime/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace voxops {

void advise_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{2} << 20;
  static const bool enabled = [] {
    const char* setting = std::getenv("VOXOPS_HUGE_PAGES");
    return setting == nullptr || std::string_view(setting) != "0";
  }();
  if (enabled && std::align(kHugePage, kHugePage, data, bytes) != nullptr) {
    madvise(data, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);  // only a hint: may be refused
  }
#endif
}

bool is_resident([[maybe_unused]] const void* data, [[maybe_unused]] size_t bytes) {
  unsigned char state = 1;
#ifdef __linux__
  const uintptr_t page = getpagesize();
  const uintptr_t middle = (std::bit_cast<uintptr_t>(data) + bytes / 2) / page * page;
  mincore(std::bit_cast<void*>(middle), 1, &state);
#endif
  return (state & 1) != 0;
}

}  // namespace voxops
