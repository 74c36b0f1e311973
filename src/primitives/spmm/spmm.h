// The weighted row gather, or SpMM: a CSR matrix times a dense one.
//
//   result[i, :] = sum over the entries e of row i, in order, of values[e.id] * dense[e.column, :]
//
// A row has one owner, so there are no atomics and sums are deterministic. No table here is empty.
#pragma once

#include <optional>

#include "primitives/csr/csr.h"
#include "tensor/table.h"
#include "voxops/context.h"

namespace voxops::primitives::spmm {

struct Product {
  csr::ConstCsr pattern;
  ConstTable values;  // one column
  ConstTable dense;
  Table result;
};

// That of `dense` is an SpMM by the transpose. That of `values` is an SDDMM: a dot product for each
// entry, and zero for an id that has none.
struct ProductGradients {
  csr::ConstCsr transpose;
  ConstTable grad_result;
  ConstTable values;
  ConstTable dense;
  std::optional<Table> grad_values;  // contiguous
  std::optional<Table> grad_dense;
};

void multiply_on_cpu(const Product& job, const Context& context);
void multiply_on_cuda(const Product& job, const Context& context);

void gradients_on_cpu(const ProductGradients& job, const Context& context);
void gradients_on_cuda(const ProductGradients& job, const Context& context);

}  // namespace voxops::primitives::spmm
