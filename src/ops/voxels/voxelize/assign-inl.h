// Gives voxels ids in the order of their first points, and counts the points in each.
#if defined(VOXOPS_VOXELIZE_ASSIGN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_VOXELIZE_ASSIGN_INL_H
#undef VOXOPS_VOXELIZE_ASSIGN_INL_H
#else
#define VOXOPS_VOXELIZE_ASSIGN_INL_H
#endif

#include <algorithm>
#include <bit>
#include <limits>

#include "base/scratch.h"
#include "cpu/team.h"
#include "ops/voxels/voxelize/kernels.h"
#include "primitives/hash/cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE {

using namespace primitives::hash::HWY_NAMESPACE;

// A table maps a cell to a tally: its voxel's id, shifted left by `count_bits`, plus its count.
struct Limits {
  int64_t voxels;
  int64_t count;

  int count_bits() const { return std::bit_width(static_cast<uint64_t>(count)); }
  int64_t count_mask() const { return (int64_t{1} << count_bits()) - 1; }
  int64_t highest_tally() const { return voxels << count_bits(); }
};

// In both tables, `add(cell, fresh, has_room)` counts a point and returns the tally before it. That
// is `fresh` for a new cell, which without room is not recorded.

// For a grid with few cells to a point, such as pillars'.
class DenseTallies {
 public:
  using Storage = int32_t;
  static int64_t storage_for(int64_t cells, Limits /*limits*/) { return cells; }

  DenseTallies(int32_t* storage, int64_t size, Limits limits)
      : tallies_(storage), mask_(limits.count_mask()), full_(limits.count) {
    std::fill_n(storage, size, std::numeric_limits<int32_t>::max());
  }

  HWY_INLINE void prefetch(int64_t cell) const {
    __builtin_prefetch(tallies_ + std::max<int64_t>(cell, 0));
  }

  HWY_INLINE int64_t add(int64_t cell, int64_t fresh, bool has_room) const {
    const int64_t tally = std::min<int64_t>(tallies_[cell], fresh);
    if (has_room || tally != fresh) {
      tallies_[cell] = static_cast<int32_t>(tally + ((tally & mask_) < full_ ? 1 : 0));
    }
    return tally;
  }

 private:
  int32_t* tallies_;
  int64_t mask_;
  int64_t full_;
};

// Sized for the voxels that can be kept. `Int` can hold any cell and any tally.
template <class Int>
class HashedTallies {
  using Cells = HashTable<Int>;

 public:
  using Storage = Cells::Bucket;
  static int64_t storage_for(int64_t /*cells*/, Limits limits) {
    return Cells::buckets_for(limits.voxels);
  }

  HashedTallies(Storage* storage, int64_t size, Limits limits)
      : cells_(storage, size), mask_(limits.count_mask()), full_(limits.count) {}

  HWY_INLINE void prefetch(int64_t cell) const { cells_.prefetch(cell); }

  HWY_INLINE int64_t add(int64_t cell, int64_t fresh, bool has_room) const {
    const auto probe = cells_.probe(cell);
    if (!has_room && !probe.found()) return fresh;
    return probe.upsert(fresh, [this](auto tallies, auto own) HWY_ATTR {
      const typename Cells::D d;
      const auto grows = hn::Lt(hn::And(tallies, hn::Set(d, mask_)), hn::Set(d, full_));
      return tallies - hn::VecFromMask(d, hn::And(own, grows));
    });
  }

 private:
  Cells cells_;
  int64_t mask_;
  int64_t full_;
};

// On entry `to.slots` has each point's cell. On return it has the slots, and each voxel's first
// coordinate is its cell. Returns the number of voxels.
template <class Tallies>
int64_t assign_slots(const Assignment to, int64_t points, int64_t cells, const Limits limits,
                     const Context& context) {
  constexpr int64_t kAhead = 24;
  const int64_t size = Tallies::storage_for(cells, limits);
  const Scratch<typename Tallies::Storage> storage(context, size);
  const Tallies tallies(storage.data(), size, limits);
  const int shift = limits.count_bits();
  const int64_t count_mask = limits.count_mask();

  int64_t total = 0;
  const Team alone(context, 0);
  for (int64_t point = 0; point < points; ++point) {
    if (point % (1 << 16) == 0) [[unlikely]] {
      alone.checkpoint();
    }
    tallies.prefetch(to.slots[std::min(point + kAhead, points - 1)]);
    const int64_t cell = to.slots[point];
    if (cell < 0) continue;
    const bool has_room = total < to.max_voxels;
    const int64_t tally = tallies.add(cell, total << shift, has_room);
    const int64_t voxel = tally >> shift, before = tally & count_mask;
    if (has_room) {
      to.coords[3 * total] = cell;  // overwritten later unless it is new, which saves a branch
    } else if (voxel == total) {
      to.slots[point] = -1;
      continue;
    }
    total += voxel == total ? 1 : 0;

    const int64_t fits = before < to.max_points ? 1 : 0;
    to.slots[point] = (voxel * to.max_points + before) | (fits - 1);
    to.counts[voxel] = before + fits;
  }
  return total;
}

}  // namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
