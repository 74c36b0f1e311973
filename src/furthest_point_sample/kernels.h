// The CPU and CUDA kernels. They take checked arguments, none of them empty.
#pragma once

#include <limits>

#include "runtime/table.h"

namespace voxops::furthest {

struct Sampling {
  ConstTable source;  // points, or distances
  int64_t* samples;
  int64_t count;
};

// A point, and its distance from the nearest sample.
template <class R>
struct Candidate {
  static constexpr R kNever = -std::numeric_limits<R>::infinity();

  R distance = kNever;
  int32_t number = 0;

  constexpr bool beats(const Candidate& other) const {
    return distance > other.distance || (distance == other.distance && number < other.number);
  }
};

void sample_on_cpu(const Sampling& job, const Context& context);
void sample_on_cuda(const Sampling& job, const Context& context);

void sample_matrix_on_cpu(const Sampling& job, const Context& context);
void sample_matrix_on_cuda(const Sampling& job, const Context& context);

}  // namespace voxops::furthest
