// A lane per sample, for a grid that follows the volume's rows, as a small rigid motion does.
// Neighbouring samples then read neighbouring voxels, and a plain load serves many lanes.
#if defined(VOXOPS_GRID_SAMPLE3D_ALONG_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_ALONG_ROWS_INL_H
#undef VOXOPS_GRID_SAMPLE3D_ALONG_ROWS_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_ALONG_ROWS_INL_H
#endif

#include <algorithm>
#include <array>
#include <span>

#include "cpu/lookahead.h"
#include "ops/sampling/grid_sample3d/interpolate-inl.h"
#include "ops/sampling/grid_sample3d/source.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {

// One for each row of the volume that a sample reads.
template <class T, size_t K>
using PerRow = std::array<T, K * K>;

// Lanes of one vector that read the same K x K rows, each one voxel further than the lane before.
template <int K>
struct Streak {
  PerRow<int32_t, K> rows;       // where lane 0 would read its first tap in each
  std::array<uint8_t, 8> lanes;  // a mask's bits
};

// The streaks of a tile, vector by vector. Cubic taps are not adjacent at an edge, so K is 1 or 2.
template <class R, int K>
class Streaks {
  using D = hn::ScalableTag<R>;
  using I = Int32s<D>;

 public:
  // For a contiguous volume. Returns false if a load would pass either end of it.
  bool find(const Taps<R, K>& taps, int64_t count, const Xyz& size) {
    const D d;
    const I ints;
    const int64_t last_start = size[0] * size[1] * size[2] - kLanes<D> - (K - 1);
    ends_[0] = count_ = 0;
    for (int64_t first = 0; first < count; first += kLanes<D>) {
      const auto rows = rows_of(taps, first, size);
      auto pending = hn::AndNot(reads_nothing(taps, first), hn::FirstN(ints, count - first));
      while (!hn::AllFalse(ints, pending)) {
        const size_t lane = hn::FindKnownFirstTrue(ints, pending);
        Streak<K>& streak = all_[count_++];
        auto same = pending;
        for (int row = 0; row < K * K; ++row) {
          const int32_t start = streak.rows[row] = rows[row][lane];
          if (start < 0 || start > last_start) return false;
          same = hn::And(same, hn::Eq(hn::LoadU(ints, rows[row].data()), hn::Set(ints, start)));
        }
        hn::StoreMaskBits(d, mask_like(d, same), streak.lanes.data());
        pending = hn::AndNot(same, pending);
      }
      ends_[first / kLanes<D> + 1] = count_;
      whole_[first / kLanes<D>] = are_cubes(taps, first);
    }
    return true;
  }

  int64_t count() const { return count_; }

  // Of the vector that starts at sample `first`.
  std::span<const Streak<K>> of(int64_t first) const {
    return {all_.data() + ends_[first / kLanes<D>], all_.data() + ends_[first / kLanes<D> + 1]};
  }
  bool drops_no_tap(int64_t first) const { return whole_[first / kLanes<D>]; }

 private:
  using Starts = PerRow<std::array<int32_t, kLanes<D>>, K>;

  // The first row stands in for one that is dropped, which is masked later.
  static HWY_INLINE Starts rows_of(const Taps<R, K>& taps, int64_t first, const Xyz& size) {
    const I ints;
    const auto index = [&](int axis, int k)
                           HWY_ATTR { return hn::Load(ints, &taps[axis].index[k][first]); };
    const auto offset = [&](int axis, int k, int64_t stride) HWY_ATTR {
      return hn::Max(index(axis, k), hn::Zero(ints)) * hn::Set(ints, static_cast<int32_t>(stride));
    };
    const auto leftmost = hn::Max(index(0, 0), index(0, K - 1) - hn::Set(ints, K - 1));
    const auto column = leftmost - hn::Iota(ints, 0);
    Starts rows;
    for (int row = 0; row < K * K; ++row) {
      hn::StoreU(offset(2, row / K, size[0] * size[1]) + offset(1, row % K, size[0]) + column, ints,
                 rows[row].data());
    }
    return rows;
  }

  std::array<Streak<K>, kTile> all_;
  std::array<int32_t, kVectorsInTile<R> + 1> ends_;
  std::array<bool, kVectorsInTile<R>> whole_;
  int32_t count_ = 0;
};

template <class T, int K>
class StreakLanes {
  using R = Real<T>;
  using D = hn::ScalableTag<R>;

 public:
  HWY_INLINE StreakLanes(const T* channel, std::span<const Streak<K>> streaks, int64_t first)
      : first_(first) {
    const D d;
    HWY_UNROLL(8)
    for (int tap = 0; tap < K * K * K; ++tap) values_[tap / K][tap % K] = hn::Zero(d);
    for (const Streak<K>& streak : streaks) {
      const auto own = hn::LoadMaskBits(d, streak.lanes.data());
      HWY_UNROLL(8)
      for (int tap = 0; tap < K * K * K; ++tap) {
        auto& value = values_[tap / K][tap % K];
        value = hn::IfThenElse(own, load(d, channel + streak.rows[tap / K] + tap % K), value);
      }
    }
  }

  HWY_INLINE void clear_dropped(const Taps<R, K>& taps) {
    HWY_UNROLL(4)
    for (int row = 0; row < K * K; ++row) {
      values_[row] = without_dropped(values_[row], taps, row / K, row % K, first_);
    }
  }

  HWY_INLINE hn::Vec<D> broadcast(const PerSample<R>& factors) const {
    return hn::Load(D(), &factors[first_]);
  }

  HWY_INLINE std::array<hn::Vec<D>, K> row(int z, int y) const { return values_[z * K + y]; }

 private:
  PerRow<std::array<hn::Vec<D>, K>, K> values_;
  int64_t first_;
};

// The hardware does not follow a slanted path through the rows. Each streak asks for two vectors,
// as a wide load spans two cache lines and the next streak is in another row.
template <class D, class T, int K>
HWY_INLINE void prefetch_later_rows(const T* later, std::span<const Streak<K>> streaks) {
  for (const Streak<K>& streak : streaks) {
    for (int z = 0; z < K; ++z) {
      const T* start = later + streak.rows[z * K + K - 1];
      __builtin_prefetch(start + kLanes<D>);
      __builtin_prefetch(start + 2 * kLanes<D>);
    }
  }
}

// Leaves each result as a column of samples per channel.
template <class T, bool kSlopes, int K>
void sample_along_rows(const Block& shared, const Taps<Real<T>, K>& taps,
                       const Streaks<Real<T>, K>& streaks, int64_t count,
                       Results<Real<T>, kSlopes>& results, Lookahead meanwhile) {
  using D = hn::ScalableTag<Real<T>>;
  const Block block = shared;  // so that the stores cannot alias it
  for (int64_t first = 0; first < count; first += kLanes<D>) {
    if (kSlopes) meanwhile.step();
    const std::span own = streaks.of(first);
    const bool whole = streaks.drops_no_tap(first);
    const T* channel = static_cast<const T*>(block.data);
    for (int64_t c = 0; c < block.channels.size(); ++c, channel += block.channel_stride) {
      prefetch_later_rows<D>(channel + 2 * block.size[0], own);
      StreakLanes<T, K> lanes(channel, own, first);
      if (!whole) lanes.clear_dropped(taps);
      const auto sums = interpolate<kSlopes>(D(), lanes, taps);
      for (int r = 0; r < kResults<kSlopes>; ++r) hn::Store(sums[r], D(), &results[r][c][first]);
    }
  }
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
