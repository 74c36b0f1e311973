// Keeps kernels out of the host's memory, which a GPU cannot reach.
#pragma once

#include <functional>

namespace voxops::test {

// Between these two, whatever this thread takes from the heap counts as the host's.
void start_tracking_host_blocks();
void stop_tracking_host_blocks();

void forget_host_block(const void* data);

// AddressSanitizer stops `work` if it touches such a block, or its callers' frames. Those frames'
// own bounds are lost.
void run_without_host_memory(const std::function<void()>& work);

}  // namespace voxops::test
