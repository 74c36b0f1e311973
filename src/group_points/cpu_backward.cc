// A task owns a few channels of every point, holds them side by side, and adds in index order.
#include <algorithm>
#include <array>

#include "group_points/kernels.h"
#include "runtime/isa.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "group_points/cpu_backward.cc"
#include <hwy/foreach_target.h>

#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

constexpr int64_t kWidest = 8;
constexpr int64_t kTile = 512;

// `width` is 1, 4 or 8.
template <class R, int64_t kWidth = kWidest>
void add_tile(const R* grads, const int64_t* indices, int64_t count, int64_t width, R* sums) {
  if constexpr (kWidth > 1) {
    if (width < kWidth) return add_tile<R, kWidth / 2>(grads, indices, count, width, sums);
  }
  using D = hn::CappedTag<R, kWidth>;
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t c = 0; c < kWidth; c += kLanes<D>) {
      R* sum = sums + indices[i] * kWidth + c;
      hn::StoreU(hn::LoadU(D(), sum) + hn::LoadU(D(), grads + i * kWidth + c), D(), sum);
    }
  }
}

template <class R>
void scatter(const ConstTable& grad_output, const ConstTable& indices, const Table& sums,
             const Context& context) {
  const Team team(context, 2 * grad_output.elements() + sums.elements());
  const int64_t share = std::min(sums.columns(), sums.batches() * sums.columns() / team.size());
  const int64_t width = share < 4 ? 1 : share < kWidest ? 4 : kWidest;
  const Pieces blocks{sums.columns(), width};
  const int64_t tasks = sums.batches() * blocks.count();
  const Scratch<R> unrounded(context, std::min<int64_t>(team.size(), tasks), sums.rows() * width);
  team.for_each(tasks, [&](int64_t task, int member) {
    const int64_t batch = task / blocks.count();
    const Range channels = blocks[task % blocks.count()];
    R* own = unrounded.row(member);
    std::fill_n(own, sums.rows() * width, R{0});
    alignas(kCacheLine) std::array<R, kTile * kWidest> grads;
    if (channels.size() < width) grads.fill(0);
    for_each_piece({0, indices.rows()}, kTile, [&](Range rows) {
      std::array<int64_t, kTile> points;
      read_indices(indices, batch, rows, points.data());
      grad_output.read(batch, rows, channels, row_major(grads.data(), width));
      add_tile(grads.data(), points.data(), rows.size(), width, own);
    });
    sums.write(batch, {0, sums.rows()}, channels, row_major(own, width));
  });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void grouping::scatter_on_cpu(const ConstTable& grad_output, const ConstTable& indices,
                              const Table& sums, const Context& context) {
  with_real_type(sums.dtype(), [&]<class R>(R) {
    VOXOPS_DISPATCH(scatter<R>)(grad_output, indices, sums, context);
  });
}

}  // namespace voxops
#endif
