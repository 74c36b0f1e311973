// The threads and memory that a caller lends to an operator.
#pragma once

#include <cstdint>
#include <memory_resource>
#include <optional>

namespace voxops {

// Never throws.
using RangeBody = void (*)(int64_t begin, int64_t end, void* state);

// Calls `body` on disjoint ranges that cover [begin, end), concurrently where it can, in pieces of
// at least `grain`. Returns 0 once all have finished.
using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, RangeBody body,
                                void* state);

// A ParallelFor that starts a thread for each piece.
int32_t run_on_new_threads(int64_t begin, int64_t end, int64_t grain, RangeBody body, void* state);

int hardware_threads();

// Work is queued on `stream`, a cudaStream_t of the current device, and never waited for.
struct Cuda {
  void* stream = nullptr;
};

// No result depends on the threads or the memory.
struct Context {
  int threads = hardware_threads();
  ParallelFor parallel_for = run_on_new_threads;
  // Asked only from the calling thread, and given everything back before the operator returns. If
  // it refuses, the operator throws std::bad_alloc, and its outputs may be partly written.
  std::pmr::memory_resource* scratch = std::pmr::new_delete_resource();
  // If set, every view is in device memory. So must `scratch` be, and what it is given back may be
  // reused only by later work on the same stream.
  std::optional<Cuda> cuda = std::nullopt;
  // Whether CUDA kernels must give the same bits on every run even where that costs time.
  bool deterministic = false;
  // If set, CPU kernels call it from the calling thread about every 50 ms. Whatever it throws, the
  // operator throws too, and its outputs may then be partly written.
  void (*check_interrupt)() = nullptr;
};

}  // namespace voxops
