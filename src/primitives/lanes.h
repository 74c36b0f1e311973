// Maths that the CPU and CUDA share is written once, in Highway's operations, and finds them in
// `backend::HWY_NAMESPACE`. A CUDA thread gets one-lane versions. Unguarded, as Highway includes
// its users once for each instruction set.
#ifdef VOXOPS_CUDA_SOURCE
#include "cuda/one_lane.h"
namespace voxops {
namespace backend = cuda;
}
#else
#include "cpu/simd-inl.h"
namespace voxops {
namespace backend = cpu;
}
#endif
