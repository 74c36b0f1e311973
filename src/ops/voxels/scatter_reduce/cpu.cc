// The shared segment reduction, in which each cell is a segment.
#include <algorithm>
#include <array>

#include "cpu/table_io.h"
#include "ops/voxels/scatter_reduce/kernels.h"
#include "primitives/segment_reduce/cpu.h"

namespace voxops::ops::voxels::scatter_reduce {

void reduce_on_cpu(const Scatter& job, const Context& context) {
  const auto find_cells = [&](int64_t batch, Range rows, int64_t* to) {
    cpu::read_indices(job.index, batch, rows, to);
  };
  const primitives::segment_reduce::CpuSegmentReduce cells(
      {1, job.index.rows(), job.output.rows(), job.output.columns()}, find_cells, context);
  const cpu::DenseRows rows(job.features, context);
  switch (job.reduction) {
    case Reduction::kSum: return cells.sum(rows, job.output);
    case Reduction::kMean: return cells.mean(rows, job.output);
    default: return cells.extremum(job.extremum(), rows, job.output, job.winners);
  }
}

Scratch<int64_t> count_on_cpu(const ConstTable& index, int64_t cells, const Context& context) {
  Scratch<int64_t> counts(context, cells);
  std::fill_n(counts.data(), cells, 0);
  std::array<int64_t, 1024> buffer;
  for_each_piece({0, index.rows()}, buffer.size(), [&](Range rows) {
    for (const int64_t cell : cpu::indices_as_int64(index, 0, rows, buffer.data())) {
      if (cell >= 0) ++counts[cell];
    }
  });
  return counts;
}

}  // namespace voxops::ops::voxels::scatter_reduce
