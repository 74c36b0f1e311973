// Writes that bypass the caches. A plain store first reads the line that it is about to overwrite;
// these do not, and they leave the caches to the inputs. A Team makes them visible when it ends.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tensor/matrix.h"

#include "cpu/thresholds.h"

namespace voxops::cpu {

// Whether a block has been written before, to judge by its middle. Only ever a hint.
bool is_resident(const void* data, size_t bytes);

// Whether an output is too large to be still cached when it is next read.
inline bool worth_streaming(int64_t bytes) { return bytes > thresholds.cached_bytes; }

// For one that is written from front to back. Fresh pages then gain nothing: the system clears each
// just before its first write, which leaves it in cache.
inline bool worth_streaming_in_order(const void* data, int64_t bytes) {
  return worth_streaming(bytes) && is_resident(data, bytes);
}

// What is to be streamed is first put together on a stage of about this size, which stays in L1.
inline constexpr int64_t kStageBytes = 16384;

void stream_bytes(const void* from, int64_t bytes, void* to);
void stream_zeros(int64_t bytes, void* to);

// As `copy_matrix`.
void stream_matrix(ConstMatrix from, Matrix to, int64_t rows, int64_t columns);

}  // namespace voxops::cpu
