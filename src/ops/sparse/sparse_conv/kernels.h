// The CPU and CUDA kernels. Their arguments are checked, and have passed `needs_kernel`.
#pragma once

#include <optional>

#include "ops/rulebook.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::ops::sparse::sparse_conv {

// A weight is a table with a batch element for each output channel, a row for each tap, and a
// column for each input channel. A bias has a row for each output channel.

void convolve_on_cpu(const ConstTable& features, const ConstTable& weight,
                     const std::optional<ConstTable>& bias, const Rulebook& sources,
                     const Table& output, const Context& context);

void weight_gradient_on_cpu(const ConstTable& grad_output, const ConstTable& features,
                            const Rulebook& sources, const Table& grad_weight,
                            const Context& context);
void bias_gradient_on_cpu(const ConstTable& grad_output, const Table& grad_bias,
                          const Context& context);

void gather_on_cpu(const ConstTable& features, const Rulebook& sources, void* windows,
                   const Context& context);
void gather_on_cuda(const ConstTable& features, const Rulebook& sources, void* windows,
                    const Context& context);

}  // namespace voxops::ops::sparse::sparse_conv
