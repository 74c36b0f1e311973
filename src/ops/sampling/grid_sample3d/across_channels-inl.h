// A lane per channel: with a voxel's channels side by side, a tap is one vector load.
#if defined(VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H
#undef VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H
#endif

#include <array>

#include "ops/sampling/grid_sample3d/interpolate-inl.h"
#include "ops/sampling/grid_sample3d/source.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE {

// Tap (x, y, z) lies at `channels + offset[0][x] + offset[1][y] + offset[2][z]`.
template <int K>
using TapOffsets = std::array<std::array<int64_t, K>, 3>;

template <class D, class T, int K, bool kMayDrop>
struct ChannelLanes {
  const T* channels;
  const TapOffsets<K>& offset;
  const Taps<Real<T>, K>& taps;
  int64_t sample;

  HWY_INLINE hn::Vec<D> broadcast(const PerSample<Real<T>>& factors) const {
    return hn::Set(D(), factors[sample]);
  }

  HWY_INLINE std::array<hn::Vec<D>, K> row(int z, int y) const {
    std::array<hn::Vec<D>, K> values;
    for (int x = 0; x < K; ++x) {
      const bool dropped = kMayDrop && (taps[0].index[x][sample] | taps[1].index[y][sample] |
                                        taps[2].index[z][sample]) == kDropped;
      values[x] = dropped ? hn::Zero(D())
                          : load(D(), channels + (offset[2][z] + offset[1][y] + offset[0][x]));
    }
    return values;
  }
};

template <int64_t kWidth, bool kMayDrop, bool kSlopes, class T, int K>
HWY_INLINE void sample_channels(const T* channels, const TapOffsets<K>& offset,
                                const Taps<Real<T>, K>& taps, int64_t sample,
                                Results<Real<T>, kSlopes>& results) {
  using R = Real<T>;
  using D = hn::CappedTag<R, kWidth>;
  for (int64_t c = 0; c < kWidth; c += kLanes<D>) {
    const ChannelLanes<D, T, K, kMayDrop> lanes{channels + c, offset, taps, sample};
    const auto sums = interpolate<kSlopes>(D(), lanes, taps);
    for (int r = 0; r < kResults<kSlopes>; ++r) {
      hn::Store(sums[r], D(), reinterpret_cast<R*>(&results[r]) + sample * kWidth + c);
    }
  }
}

// The offset of each sample's first tap, and whether its taps form a whole K x K x K cube, as they
// do except at the volume's edge. All cubes share one table of relative offsets.
struct Cubes {
  template <class R, int K>
  Cubes(const Taps<R, K>& taps, const Xyz stride, int64_t count) {
    for (int64_t s = 0; s < count; ++s) {
      int64_t offset = 0;
      int32_t mismatch = 0;
      for (int axis = 0; axis < 3; ++axis) {
        const int32_t first = taps[axis].index[0][s];
        offset += std::max(first, 0) * stride[axis];
        mismatch |= (first >> 31) | (taps[axis].index[K - 1][s] - first - (K - 1));
      }
      corner[s] = offset;
      not_cube[s] = mismatch;
    }
  }

  PerSample<int64_t> corner;
  PerSample<int32_t> not_cube;
};

// Leaves each result as a row of kWidth channels per sample.
template <class T, int64_t kWidth, bool kSlopes, int K>
void sample_across_channels(const Block& block, const Taps<Real<T>, K>& taps, int64_t count,
                            Results<Real<T>, kSlopes>& results) {
  const auto* channels = static_cast<const T*>(block.data);
  const Xyz stride = block.stride;
  const Cubes cubes(taps, stride, count);
  TapOffsets<K> cube;
  for (int axis = 0; axis < 3; ++axis) {
    for (int k = 0; k < K; ++k) cube[axis][k] = k * stride[axis];
  }

  // The hardware cannot predict the next samples' addresses. Cubic has enough loads in flight
  // anyway.
  constexpr int64_t kAhead = K == 4 ? 0 : 24;
  for (int64_t sample = -kAhead; sample < count; ++sample) {
    if (kAhead > 0 && sample + kAhead < count) {
      const T* corner = channels + cubes.corner[sample + kAhead];
      HWY_UNROLL(8)
      for (int tap = 0; tap < K * K * K; ++tap) {
        prefetch(corner + cube[0][tap % K] + cube[1][tap / K % K] + cube[2][tap / K / K]);
      }
    }
    if (sample < 0) continue;
    if (HWY_LIKELY(cubes.not_cube[sample] == 0)) {
      sample_channels<kWidth, false, kSlopes, T, K>(channels + cubes.corner[sample], cube, taps,
                                                    sample, results);
    } else {
      TapOffsets<K> offset;
      for (int axis = 0; axis < 3; ++axis) {
        for (int k = 0; k < K; ++k) offset[axis][k] = taps[axis].index[k][sample] * stride[axis];
      }
      sample_channels<kWidth, true, kSlopes, T, K>(channels, offset, taps, sample, results);
    }
  }
}

}  // namespace voxops::ops::sampling::grid_sample3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
