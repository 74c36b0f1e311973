// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <limits>

#include "tensor/clouds.h"
#include "voxops/context.h"

namespace voxops::ops::points::furthest_point_sample {

struct Sampling {
  Clouds source;  // points, or distances
  int64_t* samples;
  int64_t count;
};

// A point, and its distance from the nearest sample.
template <class R>
struct Candidate {
  static constexpr R kExcluded = -std::numeric_limits<R>::infinity();

  R distance = kExcluded;
  int32_t id = 0;
};

void sample_on_cpu(const Sampling& job, const Context& context);
void sample_on_cuda(const Sampling& job, const Context& context);

void sample_matrix_on_cpu(const Sampling& job, const Context& context);
void sample_matrix_on_cuda(const Sampling& job, const Context& context);

}  // namespace voxops::ops::points::furthest_point_sample
