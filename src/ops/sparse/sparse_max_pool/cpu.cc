// A task owns a tile of outputs, which stays in L1, and offers it one tap after another.
#include "ops/sparse/sparse_max_pool/kernels.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/row_tiles.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/sparse/sparse_max_pool/cpu.cc"
#include <hwy/foreach_target.h>

#include "primitives/segment_reduce/rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sparse::sparse_max_pool::HWY_NAMESPACE {
namespace {

using namespace primitives::segment_reduce::HWY_NAMESPACE;

constexpr int64_t kMaxTileRows = 256;

template <class T>
void pool_tile(const Pooling& job, const DenseRows& features, Range tile, void* best) {
  const int64_t channels = features.columns();
  int64_t* winners = job.winners == nullptr ? nullptr : job.winners + tile.begin * channels;
  if (winners != nullptr) std::fill_n(winners, tile.size() * channels, -1);
  const Leaders<Real<T>> leaders{static_cast<Real<T>*>(best), winners, channels};
  std::array<bool, kMaxTileRows> seen{};
  for (int64_t tap = 0; tap < job.sources.taps(); ++tap) {
    const int32_t* rows = job.sources[tap] + tile.begin;
    for (int64_t i = 0; i < tile.size(); ++i) {
      if (!job.sources.names_row(rows[i])) continue;
      leaders[i].offer(Extremum::kMax, features.first<T>(0) + rows[i] * features.stride(), rows[i],
                       !std::exchange(seen[i], true));
    }
  }
}

}  // namespace
}  // namespace voxops::ops::sparse::sparse_max_pool::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::sparse::sparse_max_pool {

void pool_on_cpu(const Pooling& job, const Context& context) {
  const cpu::DenseRows features(job.features, context);
  const int64_t channels = features.columns();
  const cpu::Team team(context, job.sources.sites() * (4 * job.sources.taps() + 4 * channels));
  const int64_t step = std::clamp<int64_t>(2048 / channels, 1, HWY_NAMESPACE::kMaxTileRows);
  with_float_type(features.dtype(), [&]<class T>(T) {
    cpu::fill_row_tiles<Real<T>>(job.output, step, team, context,
                                 [&](int64_t /*batch*/, Range tile, void* best, int /*thread*/) {
                                   VOXOPS_DISPATCH(pool_tile<T>)(job, features, tile, best);
                                 });
  });
}

}  // namespace voxops::ops::sparse::sparse_max_pool
#endif
