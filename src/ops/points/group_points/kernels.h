// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <optional>

#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::points::group_points {

// The indices that each output sums over, or copies: one column, with `per_output` rows for each.
struct Terms {
  ConstTable indices;
  int64_t per_output = 1;

  constexpr Range of(Range outputs) const {
    return {outputs.begin * per_output, outputs.end * per_output};
  }
  // How many outputs have about so many terms.
  constexpr int64_t outputs_with(int64_t terms) const { return ceil_div(terms, per_output); }
};

struct Gather {
  ConstTable features;
  Terms terms;
  std::optional<ConstTable> weights;  // one for each term
  Table output;
};

struct Gradients {
  ConstTable grad_output;
  ConstTable features;
  Terms terms;
  ConstTable weights;
  std::optional<Table> grad_features;
  std::optional<Table> grad_weights;
};

void gather_on_cpu(const Gather& job, const Context& context);
void gather_on_cuda(const Gather& job, const Context& context);

void scatter_on_cpu(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
                    const Context& context);
void scatter_on_cuda(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
                     const Context& context);

void gradients_on_cpu(const Gradients& job, const Context& context);
void gradients_on_cuda(const Gradients& job, const Context& context);

}  // namespace voxops::ops::points::group_points
