// A task sums a tile of rows in L1, one list of segments after another.
#include <algorithm>
#include <array>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/row_tiles.h"
#include "primitives/segment_reduce/gradient.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "primitives/segment_reduce/cpu_backward.cc"
#include <hwy/foreach_target.h>

#include "primitives/segment_reduce/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::segment_reduce::HWY_NAMESPACE {
namespace {

constexpr int64_t kMaxTileRows = 512;

template <class T>
void collect(const Gradient& job, const DenseRows& grads, Range rows, void* tile) {
  const int64_t columns = grads.columns(), stride = grads.stride();
  const auto limit = static_cast<uint64_t>(job.of_results.rows());
  std::array<int64_t, kMaxTileRows> buffer;
  for (int64_t list = 0; list < job.segments.batches(); ++list) {
    const std::span segments = indices_as_int64(job.segments, list, rows, buffer.data());
    // Compacted without a branch, as a rulebook's lists are mostly gaps, in no pattern.
    std::array<int32_t, kMaxTileRows> kept;
    size_t count = 0;
    for (int32_t i = 0; i < rows.size(); ++i) {
      kept[count] = i;
      count += static_cast<uint64_t>(segments[i]) < limit ? 1 : 0;
    }
    for (const int64_t i : std::span(kept).first(count)) {
      const int64_t segment = segments[i];
      const T* grad = grads.first<T>(0) + segment * stride;
      Real<T>* sums = static_cast<Real<T>*>(tile) + i * columns;
      if (job.winners != nullptr) {
        add_won(grad, job.winners + segment * columns, rows.begin + i, columns, sums);
      } else if (job.counts != nullptr) {
        add_share(grad, job.counts[segment], columns, sums);
      } else {
        add_row(grad, columns, sums);
      }
    }
  }
}

}  // namespace
}  // namespace voxops::primitives::segment_reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::primitives::segment_reduce {

void collect_on_cpu(const Gradient& gradient, const Context& context) {
  const Table& to = gradient.of_rows;
  const cpu::DenseRows grads(gradient.of_results, context);
  const cpu::Team team(context, to.rows() * (gradient.segments.batches() + 2 * to.columns()));
  with_float_type(to.dtype(), [&]<class T>(T) {
    const int64_t step = std::clamp<int64_t>(cpu::kStageBytes / sizeof(Real<T>) / to.columns(), 1,
                                             HWY_NAMESPACE::kMaxTileRows);
    cpu::fill_row_tiles<Real<T>>(to, step, team, context,
                                 [&](int64_t /*batch*/, Range rows, void* tile, int /*thread*/) {
                                   VOXOPS_DISPATCH(collect<T>)(gradient, grads, rows, tile);
                                 });
  });
}

}  // namespace voxops::primitives::segment_reduce
#endif
