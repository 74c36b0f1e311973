#pragma once

namespace voxops::cuda {

// Makes a device current on this thread, for a caller that has a CUDA runtime of its own.
void select_device(int index);

// Selects the device, and returns why the kernels cannot run on it, or null if they can.
const char* find_obstacle(int index);

}  // namespace voxops::cuda
