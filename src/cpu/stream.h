// Non-temporal stores. A plain store first reads the line that it is about to overwrite; these do
// not, and they leave the caches to the inputs. A Team fences them when it ends.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/matrix.h"

#include "cpu/thresholds.h"

namespace voxops::cpu {

// Whether the block's middle page is already mapped. Only a hint.
bool is_resident(const void* data, size_t bytes);

// Whether an output is too large to be still cached when it is next read.
inline bool worth_streaming(int64_t bytes) { return bytes > thresholds.cached_bytes; }

// The same, for an output that is written from front to back. Fresh pages gain nothing: the system
// zeroes each just before its first write, which leaves it in cache.
inline bool worth_streaming_in_order(const void* data, int64_t bytes) {
  return worth_streaming(bytes) && is_resident(data, bytes);
}

// Streamed data is first assembled in a staging buffer of about this size, which stays in L1.
inline constexpr int64_t kStageBytes = 16384;

void stream_bytes(const void* from, int64_t bytes, void* to);
void stream_zeros(int64_t bytes, void* to);

// As `copy_matrix`.
void stream_matrix(ConstMatrix from, Matrix to, int64_t rows, int64_t columns);

}  // namespace voxops::cpu
