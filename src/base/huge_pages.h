// First writes to fresh memory cost a fault per page, which can take longer than the kernel itself.
#pragma once

#include <cstddef>

namespace voxops::inline base {

// Asks Linux to back a large, still untouched block with 2 MiB pages, unless the environment
// variable VOXOPS_HUGE_PAGES is 0.
void advise_huge_pages(void* data, size_t bytes);

}  // namespace voxops::inline base
