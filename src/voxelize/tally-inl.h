// Numbers voxels in the order of their first points, and counts the points in each.
//
// A hash table whose buckets are vectors, read and written whole: a point then takes no branch that
// depends on its cell, and waits only for those before it in the same bucket.
#if defined(VOXOPS_VOXELIZE_TALLY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_VOXELIZE_TALLY_INL_H
#undef VOXOPS_VOXELIZE_TALLY_INL_H
#else
#define VOXOPS_VOXELIZE_TALLY_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/scratch.h"
#include "runtime/simd-inl.h"
#include "voxelize/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

// A tally is a voxel's number, above `count_bits` that count its points.
struct TallyLimits {
  int64_t voxels;
  int64_t count;

  int count_bits() const { return std::bit_width(static_cast<uint64_t>(count)); }
  int64_t highest() const { return voxels << count_bits(); }
};

// `Key` can hold any cell and any tally.
template <class Key>
class Tallies {
 public:
  Tallies(const TallyLimits& limits, const Context& context)
      : limits_(limits),
        bits_(std::bit_width(static_cast<uint64_t>(2 * limits.voxels / kLanes<D> + 1))),
        buckets_(context, int64_t{1} << bits_) {
    Bucket unused{};
    unused.cells.fill(kUnused);
    std::fill_n(buckets_.data(), int64_t{1} << bits_, unused);
  }

  // Turns each point's cell, in `slots`, into its slot, and leaves each voxel's cell first in its
  // coords. Returns how many voxels there are.
  int64_t enter(const voxelizing::Lists lists, int64_t points) const {
    constexpr int64_t kAhead = 24;
    const D d;
    const int shift = limits_.count_bits(), bits = bits_;
    const int64_t count_mask = (int64_t{1} << shift) - 1;
    const auto counts_of = hn::Set(d, count_mask), most = hn::Set(d, limits_.count);
    Bucket* const buckets = buckets_.data();
    int64_t total = 0;
    for (int64_t point = 0; point < points; ++point) {
      __builtin_prefetch(buckets + home(lists.slots[std::min(point + kAhead, points - 1)], bits));
      const int64_t cell = lists.slots[point];
      if (cell < 0) continue;
      Bucket& bucket = bucket_for(cell, buckets, bits);
      const auto cells = hn::Load(d, bucket.cells.data());
      const auto own = hn::Eq(cells, hn::Set(d, cell)), unused = hn::Eq(cells, hn::Set(d, kUnused));
      const bool is_new = hn::AllFalse(d, own);
      if (total < lists.max_voxels) {
        lists.coords[3 * total] = cell;
      } else if (is_new) {
        lists.slots[point] = -1;
        continue;
      }
      const auto chosen = hn::SetOnlyFirst(hn::Or(own, unused));
      const auto tallies =
          hn::IfThenElse(unused, hn::Set(d, total << shift), hn::Load(d, bucket.tallies.data()));
      const auto grows = hn::And(chosen, hn::Lt(hn::And(tallies, counts_of), most));
      hn::Store(hn::IfThenElse(chosen, hn::Set(d, cell), cells), d, bucket.cells.data());
      hn::Store(tallies - hn::VecFromMask(d, grows), d, bucket.tallies.data());
      total += is_new ? 1 : 0;

      const int64_t tally = hn::GetLane(hn::Compress(tallies, chosen));
      const int64_t voxel = tally >> shift, before = tally & count_mask;
      const int64_t fits = before < lists.max_points ? 1 : 0;
      lists.slots[point] = (voxel * lists.max_points + before) | (fits - 1);
      lists.counts[voxel] = before + fits;
    }
    return total;
  }

 private:
  using D = hn::CappedTag<Key, kCacheLine / 2 / sizeof(Key)>;
  static constexpr Key kUnused = -1;

  struct Bucket {
    std::array<Key, kLanes<D>> cells;  // the unused ones last
    std::array<Key, kLanes<D>> tallies;
  };

  static int64_t home(int64_t cell, int bits) {
    return static_cast<int64_t>(static_cast<uint64_t>(cell) * 0x9E3779B97F4A7C15 >> (64 - bits));
  }

  // The one that has the cell, or else room for it.
  static HWY_INLINE Bucket& bucket_for(int64_t cell, Bucket* buckets, int bits) {
    const D d;
    for (int64_t place = home(cell, bits);; place = (place + 1) & ((int64_t{1} << bits) - 1)) {
      const auto cells = hn::Load(d, buckets[place].cells.data());
      const auto usable =
          hn::Or(hn::Eq(cells, hn::Set(d, cell)), hn::Eq(cells, hn::Set(d, kUnused)));
      if (!hn::AllFalse(d, usable)) return buckets[place];
    }
  }

  TallyLimits limits_;
  int bits_;
  Scratch<Bucket> buckets_;
};

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
