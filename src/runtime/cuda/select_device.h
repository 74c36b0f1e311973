#pragma once

namespace voxops::cuda {

// Makes a device current on this thread, for a caller that has a CUDA runtime of its own.
void select_device(int index);

}  // namespace voxops::cuda
