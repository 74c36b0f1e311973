// COO to CSR on CUDA, by a radix sort.
#pragma once

#include "base/divisor.h"
#include "primitives/csr/csr.h"
#include "primitives/sort/cuda.h"

namespace voxops::primitives::csr {

// Each batch element has an extra key for rows out of range, so that its entries stay together.
template <class Coo>
struct RowKey {
  Coo coo;
  Csr csr;
  Divisor nonzeros{csr.nonzeros()};

  __device__ int64_t operator()(int64_t item) const {
    const int64_t batch = item / nonzeros;
    const int64_t row = coo.row(batch, static_cast<int32_t>(item % nonzeros));
    return batch * (csr.rows() + 1) + (row >= 0 && row < csr.rows() ? row : csr.rows());
  }
};

template <class Coo, class Key>
__global__ void write_entries(const __grid_constant__ RowKey<Coo> job,
                              sort::SortedPairs<Key> sorted) {
  cuda::for_each_item(sorted.count, [&](int64_t i) {
    const auto item = static_cast<int64_t>(sorted.items[i]);
    const auto id = static_cast<int32_t>(item % job.nonzeros);
    job.csr.entries(0)[i] = {id, job.coo.column(item / job.nonzeros, id)};
  });
}

template <class Key>
__global__ void write_ends(Csr csr, Divisor rows, sort::SortedPairs<Key> sorted) {
  cuda::for_each_item(csr.batches() * csr.rows(), [&](int64_t row) {
    const int64_t batch = row / rows, first = batch * csr.nonzeros();
    csr.ends(0)[row] =
        static_cast<int32_t>(sorted.end_of(static_cast<Key>(row + batch), first) - first);
  });
}

// `coo.row(batch, id)` and `coo.column(batch, id)` run on the device. The order is the CPU's.
template <class Coo>
void from_coo_on_cuda(const Csr& csr, const Coo& coo, const Context& context) {
  const RowKey<Coo> job{coo, csr};
  const int64_t batches = csr.batches();
  sort::SortByKey(batches * csr.nonzeros(), batches * (csr.rows() + 1), job, context)
      .visit([&]<class Key>(const sort::SortedPairs<Key>& sorted) {
        cuda::launch(context, write_entries<Coo, Key>, cuda::blocks_for(sorted.count), job, sorted);
        cuda::launch(context, write_ends<Key>, cuda::blocks_for(batches * csr.rows()), csr,
                     Divisor(csr.rows()), sorted);
      });
}

}  // namespace voxops::primitives::csr
