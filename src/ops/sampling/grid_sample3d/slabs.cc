#include "ops/sampling/grid_sample3d/slabs.h"

#include <algorithm>
#include <bit>

namespace voxops::ops::sampling::grid_sample3d {
namespace {

constexpr int64_t kCachedSlabBytes = int64_t{4} << 20;

// Keeps the membership bits smaller than the grid.
constexpr int64_t kMaxSlabs = 64;

// A sample on a cut is handled on both sides, so the longest axis wastes least. Cutting x also
// breaks up rows.
int axis_to_cut(const Xyz& size) {
  const int axis = size[1] > size[2] ? 1 : 2;
  return size[0] > 4 * size[axis] ? 0 : axis;
}

}  // namespace

Slabs::Slabs(const Xyz& size, int64_t volumes, int64_t voxel_bytes, const cpu::Team& team)
    : axis(axis_to_cut(size)), voxels_per_layer(size[0] * size[1] * size[2] / size[axis]) {
  const int64_t for_cache = ceil_div(voxels_per_layer * size[axis] * voxel_bytes, kCachedSlabBytes);
  const int64_t for_threads =
      volumes % team.size() == 0 ? 1 : ceil_div(team.tasks_wanted(), volumes);
  const int64_t wanted = std::min({std::max(for_cache, for_threads), kMaxSlabs, size[axis] / 2});
  layers = Pieces::at_most(wanted, size[axis]);
  layers.step = std::clamp<int64_t>(kMaxSlabVoxels / voxels_per_layer, 1, layers.step);
}

std::span<const Range> Membership::take_tile(int64_t batch, int64_t slab, int64_t& next,
                                             std::span<Range, kTile> storage) const {
  if (slabs_ == 1) {
    storage[0] = {next, std::min(next + kTile, samples_)};
    next = storage[0].end;
    return storage.first(storage[0].size() > 0 ? 1 : 0);
  }
  const uint64_t* bits = words(batch, slab);
  size_t runs = 0;
  int64_t sample = next;
  for (int64_t remaining = kTile; remaining > 0 && sample < samples_;) {
    const uint64_t ahead = bits[sample / 64] >> sample % 64;
    if (ahead == 0) {
      sample = round_up(sample + 1, 64);
      continue;
    }
    const int gap = std::countr_zero(ahead);
    const int64_t begin = sample + gap;
    sample =
        std::min(begin + std::min<int64_t>(std::countr_one(ahead >> gap), remaining), samples_);
    if (begin >= sample) break;
    remaining -= sample - begin;
    if (runs == 0 || storage[runs - 1].end != begin) storage[runs++].begin = begin;
    storage[runs - 1].end = sample;
  }
  next = sample;
  return storage.first(runs);
}

}  // namespace voxops::ops::sampling::grid_sample3d
