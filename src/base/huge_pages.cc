#include "base/huge_pages.h"

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <string_view>

namespace voxops::inline base {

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

}  // namespace voxops::inline base
