// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <cstdint>

#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::boxes::nms_bev {

struct Job {
  ConstTable boxes;
  ConstTable scores;
  ConstTable labels;
  double threshold;
  int64_t* kept;
  int64_t* count;

  // To the type in which IoUs and the threshold are compared.
  constexpr double rounded(double iou) const {
    return boxes.dtype() == DType::kFloat64 ? iou : static_cast<float>(iou);
  }

  constexpr bool exceeds_threshold(double iou) const { return rounded(iou) > rounded(threshold); }

  constexpr bool keeps_all() const { return !exceeds_threshold(1); }
};

// Ascends as scores descend, with NaN last and both zeros equal.
constexpr uint64_t rank_key(double score) {
  if (score != score) return ~uint64_t{0};  // NOLINT(misc-redundant-expression)
  const auto bits = __builtin_bit_cast(uint64_t, score + 0.0);
  return score < 0 ? bits : ~bits << 1 >> 1;
}

void suppress_on_cpu(const Job& job, const Context& context);
void suppress_on_cuda(const Job& job, const Context& context);

}  // namespace voxops::ops::boxes::nms_bev
