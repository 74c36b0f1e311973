// The CPU and CUDA kernels. They take checked arguments, and results that are not empty.
#pragma once

#include <optional>

#include "runtime/table.h"

namespace voxops::grouping {

struct Gather {
  ConstTable features;
  ConstTable indices;  // of one column, with `per_output` rows for each of the output's
  std::optional<ConstTable> weights;  // likewise
  int64_t per_output;
  Table output;
};

void gather_on_cpu(const Gather& job, const Context& context);
void gather_on_cuda(const Gather& job, const Context& context);

void scatter_on_cpu(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
                    const Context& context);
void scatter_on_cuda(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
                     const Context& context);

}  // namespace voxops::grouping
