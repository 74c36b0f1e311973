// A lane per channel, for channels-last input.
#if defined(VOXOPS_ADAPTIVE_MAX_POOL3D_BY_CHANNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_ADAPTIVE_MAX_POOL3D_BY_CHANNELS_INL_H
#undef VOXOPS_ADAPTIVE_MAX_POOL3D_BY_CHANNELS_INL_H
#else
#define VOXOPS_ADAPTIVE_MAX_POOL3D_BY_CHANNELS_INL_H
#endif

#include <algorithm>
#include <array>

#include "cpu/copy_matrix.h"
#include "cpu/team.h"
#include "ops/pooling/adaptive_max_pool3d/best-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE {

inline constexpr int64_t kMaxOutputsPerTile = 32;

// Pools `outputs` of one plane, and the same outputs of the planes after it, one to a lane. The
// first `overlap` planes are another task's to write.
template <class D, int kVectors, class T>
void pool_channel_tile(const Pooling<T>& p, Range outputs, int64_t overlap) {
  constexpr int64_t kWidth = kVectors * kLanes<D>;
  std::array<Real<T>, kMaxOutputsPerTile * kWidth> values;
  std::array<hwy::MakeSigned<Real<T>>, kMaxOutputsPerTile * kWidth> indices;
  int64_t next = 0;
  p.for_each_window(
      outputs, 1, [&](int64_t /*output*/, const T* plane, const Window& window) HWY_ATTR {
        for (const Best<D>& best : scan<D, kVectors>(p, plane, window, ReadAdjacent<D>())) {
          hn::StoreU(best.value, D(), &values[next]);
          hn::StoreU(best.index, typename Best<D>::I(), &indices[next]);
          next += kLanes<D>;
        }
      });

  const int64_t per_plane = p.outputs_per_plane();
  copy_matrix(row_major(&values[overlap], kWidth),
              column_major(p.output + outputs.begin + overlap * per_plane, per_plane),
              outputs.size(), kWidth - overlap);
  for (int64_t c = overlap; c < kWidth; ++c) {
    int64_t* line = p.indices + outputs.begin + c * per_plane;
    for (int64_t o = 0; o < outputs.size(); ++o) line[o] = indices[o * kWidth + c];
  }
}

// Needs at least kVectors vectors of channels.
template <class D, int kVectors, class T>
void pool_by_channels(const Pooling<T>& p, const Team& team) {
  const Pieces blocks{p.channels, kVectors * kLanes<D>};
  Pieces tiles = Pieces::at_most(ceil_div(team.tasks_wanted(), p.batches * blocks.count()),
                                 p.outputs_per_plane());
  tiles.step = std::min(tiles.step, kMaxOutputsPerTile);
  team.for_each(p.batches * tiles.count() * blocks.count(), [&](int64_t task, int /*thread*/) {
    const Range channels = blocks[task % blocks.count()];
    const Range tile = tiles[task / blocks.count() % tiles.count()];
    const int64_t batch = task / blocks.count() / tiles.count();
    // A partial last block overlaps the one before it.
    const int64_t start = (batch * p.channels + channels.end - blocks.step) * p.outputs_per_plane();
    pool_channel_tile<D, kVectors>(p, {start + tile.begin, start + tile.end},
                                   blocks.step - channels.size());
  });
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
