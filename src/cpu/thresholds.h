// The sizes at which kernels switch strategy. Only tests set them, between calls, so that small
// inputs take the paths of large ones. No result depends on them.
#pragma once

#include <cstdint>

namespace voxops::cpu {

struct Thresholds {
  int64_t work_per_thread = int64_t{1} << 15;  // less takes no longer than waking a thread
  int64_t cached_bytes = int64_t{20} << 20;
  int64_t cached_bytes_per_thread = int64_t{2} << 20;
};

inline Thresholds thresholds;

}  // namespace voxops::cpu
