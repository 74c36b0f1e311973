// Which kernels a call goes to.
#pragma once

#include <stdexcept>

#include "voxops/context.h"

// Marks a function that both CPU and CUDA kernels call.
#ifdef __CUDACC__
#define VOXOPS_SHARED __host__ __device__
#else
#define VOXOPS_SHARED
#endif

// Returns the result of a call to a CUDA kernel, if that is what the context asks for.
#ifdef VOXOPS_WITH_CUDA
#define VOXOPS_RETURN_IF_CUDA(context, ...) \
  if ((context).cuda) return __VA_ARGS__
#else
#define VOXOPS_RETURN_IF_CUDA(context, ...) \
  if ((context).cuda) throw std::invalid_argument("voxops was built without CUDA")
#endif
