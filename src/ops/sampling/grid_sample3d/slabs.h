// Cuts grad_input into slabs that one thread each can own, and records which samples touch which.
#pragma once

#include <cstdint>
#include <span>

#include "base/range.h"
#include "base/scratch.h"
#include "cpu/team.h"
#include "ops/sampling/grid_sample3d/geometry.h"
#include "ops/sampling/grid_sample3d/tiles.h"

namespace voxops::ops::sampling::grid_sample3d {

// Offsets within a slab are int32, and the sum of three markers of -kMaxSlabVoxels must fit too.
inline constexpr int64_t kMaxSlabVoxels = int64_t{1} << 29;

struct Slabs {
  // `volumes` are accumulated independently, each with `voxel_bytes` to a voxel.
  Slabs(const Xyz& size, int64_t volumes, int64_t voxel_bytes, const cpu::Team& team);

  int axis;  // 0, 1 or 2 for x, y or z
  Pieces layers;
  int64_t voxels_per_layer;
};

// A bit per sample for each slab of each batch element; none are kept if there is one slab.
class Membership {
 public:
  Membership(int64_t batches, int64_t slabs, int64_t samples, const Context& context)
      : slabs_(slabs),
        samples_(samples),
        bits_(context, slabs > 1 ? batches * slabs : 0, round_up(samples, kTile) / 64) {}

  uint64_t* words(int64_t batch, int64_t slab) const { return bits_.row(batch * slabs_ + slab); }

  // The slab's next members from sample `next` on, at most a tile of them, as runs in `storage`.
  // Moves `next` past them.
  std::span<const Range> take_tile(int64_t batch, int64_t slab, int64_t& next,
                                   std::span<Range, kTile> storage) const;

 private:
  int64_t slabs_;
  int64_t samples_;
  Scratch<uint64_t> bits_;
};

}  // namespace voxops::ops::sampling::grid_sample3d
