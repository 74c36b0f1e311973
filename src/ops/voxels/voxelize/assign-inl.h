// Gives voxels ids in the order of their first points, and counts the points in each.
#if defined(VOXOPS_VOXELIZE_ASSIGN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_VOXELIZE_ASSIGN_INL_H
#undef VOXOPS_VOXELIZE_ASSIGN_INL_H
#else
#define VOXOPS_VOXELIZE_ASSIGN_INL_H
#endif

#include <algorithm>
#include <bit>

#include "base/scratch.h"
#include "cpu/team.h"
#include "ops/voxels/voxelize/kernels.h"
#include "primitives/hash/cpu-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE {

using namespace primitives::hash::HWY_NAMESPACE;

// The hash table maps a cell to its voxel's id, shifted left by `count_bits`, plus its count.
struct Limits {
  int64_t voxels;
  int64_t count;

  int count_bits() const { return std::bit_width(static_cast<uint64_t>(count)); }
  int64_t highest_value() const { return voxels << count_bits(); }
};

// On entry `to.slots` has each point's cell. On return it has the slots, and each voxel's first
// coordinate is its cell. Returns the number of voxels. `Int` can hold any cell and any value.
template <class Int>
int64_t assign_slots(const Assignment to, int64_t points, const Limits limits,
                     const Context& context) {
  using Cells = HashTable<Int>;
  constexpr int64_t kAhead = 24;
  const int64_t bucket_count = Cells::buckets_for(limits.voxels);
  const Scratch<typename Cells::Bucket> buckets(context, bucket_count);
  const Cells cells(buckets.data(), bucket_count);

  const typename Cells::D d;
  const int shift = limits.count_bits();
  const int64_t count_mask = (int64_t{1} << shift) - 1;
  const auto counts_of = hn::Set(d, count_mask), full = hn::Set(d, limits.count);
  const auto count_one_more = [&](auto values, auto own) HWY_ATTR {
    return values - hn::VecFromMask(d, hn::And(own, hn::Lt(hn::And(values, counts_of), full)));
  };

  int64_t total = 0;
  const Team alone(context, 0);
  for (int64_t point = 0; point < points; ++point) {
    if (point % (1 << 16) == 0) [[unlikely]] {
      alone.checkpoint();
    }
    cells.prefetch(to.slots[std::min(point + kAhead, points - 1)]);
    const int64_t cell = to.slots[point];
    if (cell < 0) continue;
    const auto probe = cells.probe(cell);
    const bool is_new = !probe.found();
    if (total < to.max_voxels) {
      to.coords[3 * total] = cell;  // overwritten later unless it is new, which saves a branch
    } else if (is_new) {
      to.slots[point] = -1;
      continue;
    }
    const int64_t value = probe.upsert(total << shift, count_one_more);
    total += is_new ? 1 : 0;

    const int64_t voxel = value >> shift, before = value & count_mask;
    const int64_t fits = before < to.max_points ? 1 : 0;
    to.slots[point] = (voxel * to.max_points + before) | (fits - 1);
    to.counts[voxel] = before + fits;
  }
  return total;
}

}  // namespace voxops::ops::voxels::voxelize::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
