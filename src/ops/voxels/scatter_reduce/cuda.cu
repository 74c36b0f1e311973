// The shared segment reduction, in which each cell is a segment.
#include "cuda/copy.h"
#include "ops/voxels/scatter_reduce/kernels.h"
#include "primitives/segment_reduce/cuda.h"

namespace voxops::ops::voxels::scatter_reduce {
namespace {

using namespace cuda;
using namespace primitives::segment_reduce;

using Count = unsigned long long;  // what CUDA's 64-bit atomics take

__global__ void count_rows(const __grid_constant__ SegmentByIndex cell_of, Count* counts) {
  for_each_item(cell_of.indices.rows(), [&](int64_t row) {
    if (const int64_t cell = cell_of(row); cell >= 0) atomicAdd(counts + cell, Count{1});
  });
}

}  // namespace

void reduce_on_cuda(const Scatter& job, const Context& context) {
  const SegmentByIndex cell_of{job.index, Divisor(job.index.rows()), job.output.rows()};
  const CudaSegmentReduce cells(job.index.rows(), job.output.rows(), cell_of, context);
  switch (job.reduction) {
    case Reduction::kSum:
      fill_zeros(job.output, context);
      return cells.add({job.features}, job.output);
    case Reduction::kMean: return cells.mean(job.features, job.output);
    default: return cells.extremum(job.extremum(), job.features, job.output, job.winners);
  }
}

Scratch<int64_t> count_on_cuda(const ConstTable& index, int64_t cells, const Context& context) {
  Scratch<int64_t> counts(context, cells);
  clear_bytes(context, counts.data(), cells * int64_t{sizeof(Count)});
  launch(context, count_rows, blocks_for(index.rows()),
         SegmentByIndex{index, Divisor(index.rows()), cells},
         reinterpret_cast<Count*>(counts.data()));
  return counts;
}

}  // namespace voxops::ops::voxels::scatter_reduce
