// A lane per sample: for few channels, or too few samples to repay repacking the volume.
#if defined(VOXOPS_GRID_SAMPLE3D_ACROSS_SAMPLES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_ACROSS_SAMPLES_INL_H
#undef VOXOPS_GRID_SAMPLE3D_ACROSS_SAMPLES_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_ACROSS_SAMPLES_INL_H
#endif

#include <array>

#include "ops/sampling/grid_sample3d/interpolate-inl.h"
#include "ops/sampling/grid_sample3d/source.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {

// kRun taps along x come with each load: 2 where x-neighbours are adjacent in memory, else 1.
template <class T, int K, int kRun>
class SampleLanes {
 public:
  using R = Real<T>;
  using D = hn::ScalableTag<R>;
  using I = Int32s<D>;

  // Works out where the loads of samples [first, first + lanes) are; all are inside the volume.
  static HWY_INLINE void find_loads(const Block& block, const Taps<R, K>& taps, int64_t first,
                                    bool only_corners,
                                    std::array<PerSample<int32_t>, K * K * K / kRun>& loads) {
    for (int z = 0; z < K; ++z) {
      for (int y = 0; y < K; ++y) {
        const auto row = offset(block, taps, 2, z, first) + offset(block, taps, 1, y, first);
        for (int x = 0; x < K; x += kRun) {
          const auto column =
              kRun == 1 ? offset(block, taps, 0, x, first) : pair_start(block, taps, x, first);
          hn::Store(row + column, I(), &loads[((z * K + y) * K + x) / kRun][first]);
          if (only_corners) return;
        }
      }
    }
  }

  const T* channel;
  const Block& block;
  const Taps<R, K>& taps;
  const std::array<PerSample<int32_t>, K * K * K / kRun>& loads;
  int64_t first;

  HWY_INLINE hn::Vec<D> broadcast(const PerSample<R>& factors) const {
    return hn::Load(D(), &factors[first]);
  }

  HWY_INLINE std::array<hn::Vec<D>, K> row(int z, int y) const {
    const D d;
    std::array<hn::Vec<D>, K> values;
    for (int x = 0; x < K; x += kRun) {
      const int32_t* offsets = &loads[((z * K + y) * K + x) / kRun][first];
      if constexpr (kRun == 1) {
        values[x] = load_runs<1>(d, channel, offsets);
      } else {
        hn::Vec<D> left, right;
        load_pairs(d, channel, offsets, left, right);
        const auto start = pair_start(block, taps, x, first);
        for (int k = x; k < x + 2; ++k) {
          values[k] =
              hn::IfThenElse(mask_like(d, hn::Eq(index(taps, 0, k, first), start)), left, right);
        }
      }
    }
    return without_dropped(values, taps, z, y, first);
  }

 private:
  static HWY_INLINE hn::Vec<I> index(const Taps<R, K>& taps, int axis, int k, int64_t first) {
    return hn::Load(I(), &taps[axis].index[k][first]);
  }

  static HWY_INLINE hn::Vec<I> offset(const Block& block, const Taps<R, K>& taps, int axis, int k,
                                      int64_t first) {
    return hn::Max(index(taps, axis, k, first), hn::Zero(I())) *
           hn::Set(I(), static_cast<int32_t>(block.stride[axis]));
  }

  // The left one of two adjacent voxels that hold taps x and x + 1. Compared as unsigned, a dropped
  // tap is never the minimum.
  static HWY_INLINE hn::Vec<I> pair_start(const Block& block, const Taps<R, K>& taps, int x,
                                          int64_t first) {
    const hn::RebindToUnsigned<I> u;
    const auto lower = hn::Min(hn::BitCast(u, index(taps, 0, x, first)),
                               hn::BitCast(u, index(taps, 0, x + 1, first)));
    return hn::BitCast(I(), hn::Min(lower, hn::Set(u, static_cast<uint32_t>(block.size[0] - 2))));
  }
};

// The fast path, for a vector of samples whose taps are all whole cubes, away from the volume's
// edge. One offset per lane then serves every load, and nothing is masked.
template <class T, int K>
struct CubeLanes {
  using R = Real<T>;
  using D = hn::ScalableTag<R>;

  const T* channel;
  const Block& block;
  const int32_t* corners;
  int64_t first;

  // For every other lane, as neighbouring samples mostly share cache lines.
  HWY_INLINE void prefetch_rows() const {
    for (int64_t lane = 0; lane < kLanes<D>; lane += 2) {
      for (int row = 0; row < K * K; ++row) {
        __builtin_prefetch(channel + row / K * block.stride[2] + row % K * block.stride[1] +
                           corners[lane]);
      }
    }
  }

  HWY_INLINE hn::Vec<D> broadcast(const PerSample<R>& factors) const {
    return hn::Load(D(), &factors[first]);
  }

  HWY_INLINE std::array<hn::Vec<D>, K> row(int z, int y) const {
    const T* start = channel + z * block.stride[2] + y * block.stride[1];
    std::array<hn::Vec<D>, K> values;
    for (int x = 0; x < K; x += 2) load_pairs(D(), start + x, corners, values[x], values[x + 1]);
    return values;
  }
};

template <class T, int kRun, bool kSlopes, int K>
void sample_in_runs(const Block& shared, const Taps<Real<T>, K>& taps, int64_t count,
                    Results<Real<T>, kSlopes>& results) {
  using Lanes = SampleLanes<T, K, kRun>;
  const typename Lanes::D d;
  const Block block = shared;  // so that the stores cannot alias it
  std::array<PerSample<int32_t>, K * K * K / kRun> loads;
  std::array<bool, kTile> cubes;
  for (int64_t first = 0; first < count; first += kLanes<decltype(d)>) {
    cubes[first] = kRun == 2 && are_cubes(taps, first);
    Lanes::find_loads(block, taps, first, cubes[first], loads);
  }
  for (int64_t c = 0; c < block.channels.size(); ++c) {
    const T* channel = static_cast<const T*>(block.data) + c * block.channel_stride;
    // The sums below are too long for out-of-order execution to reach the next vector's misses.
    for (int64_t first = 0; K == 2 && first < count; first += kLanes<decltype(d)>) {
      if (cubes[first]) CubeLanes<T, K>{channel, block, &loads[0][first], first}.prefetch_rows();
    }
    for (int64_t first = 0; first < count; first += kLanes<decltype(d)>) {
      const auto sample = [&](const auto& lanes) HWY_ATTR {
        const auto sums = interpolate<kSlopes>(d, lanes, taps);
        for (int r = 0; r < kResults<kSlopes>; ++r) hn::Store(sums[r], d, &results[r][c][first]);
      };
      if constexpr (kRun == 2) {
        if (cubes[first]) {
          sample(CubeLanes<T, K>{channel, block, &loads[0][first], first});
          continue;
        }
      }
      sample(Lanes{channel, block, taps, loads, first});
    }
  }
}

// Leaves each result as a column of samples per channel. Offsets within a channel must fit int32.
template <class T, bool kSlopes, int K>
void sample_across_samples(const Block& block, const Taps<Real<T>, K>& taps, int64_t count,
                           Results<Real<T>, kSlopes>& results) {
  if constexpr (K > 1) {
    if (block.stride[0] == 1 && block.size[0] > 1) {
      return sample_in_runs<T, 2, kSlopes>(block, taps, count, results);
    }
  }
  sample_in_runs<T, 1, kSlopes>(block, taps, count, results);
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
