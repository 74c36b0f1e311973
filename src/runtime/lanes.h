// Maths that the CPU and CUDA share is written once, with Highway's operations in namespace `hn`.
// It includes this, which gives a CUDA thread one-lane versions of them. Deliberately unguarded.
#ifdef VOXOPS_CUDA_SOURCE
#include "runtime/cuda/one_lane.h"
#else
#include "runtime/simd-inl.h"
#endif
