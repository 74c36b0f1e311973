// A lane per channel: with a voxel's channels side by side, a tap is one vector load.
#if defined(VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H
#undef VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H
#else
#define VOXOPS_GRID_SAMPLE3D_ACROSS_CHANNELS_INL_H
#endif

#include <array>

#include "grid_sample3d/interpolate-inl.h"
#include "grid_sample3d/source.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

template <class D, class T, int K, bool kMayDrop>
struct ChannelLanes {
  const T* channels;
  const std::array<std::array<int64_t, K>, 3>& offset;
  const Taps<Real<T>, K>& taps;
  int64_t sample;

  HWY_INLINE hn::Vec<D> spread(const PerSample<Real<T>>& factors) const {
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
HWY_INLINE void sample_channels(const T* channels, const Xyz& stride, const Taps<Real<T>, K>& taps,
                                int64_t sample, Results<Real<T>, kSlopes>& results) {
  using R = Real<T>;
  using D = hn::CappedTag<R, kWidth>;
  std::array<std::array<int64_t, K>, 3> offset;
  for (int axis = 0; axis < 3; ++axis) {
    for (int k = 0; k < K; ++k) offset[axis][k] = taps[axis].index[k][sample] * stride[axis];
  }
  for (int64_t c = 0; c < kWidth; c += kLanes<D>) {
    const ChannelLanes<D, T, K, kMayDrop> lanes{channels + c, offset, taps, sample};
    const auto sums = interpolate<kSlopes>(D(), lanes, taps);
    for (int r = 0; r < kResults<kSlopes>; ++r) {
      hn::Store(sums[r], D(), reinterpret_cast<R*>(&results[r]) + sample * kWidth + c);
    }
  }
}

// Leaves each result as a row of kWidth channels per sample.
template <class T, int64_t kWidth, bool kSlopes, int K>
void sample_across_channels(const grid_sample::Block& block, const Taps<Real<T>, K>& taps,
                            int64_t count, Results<Real<T>, kSlopes>& results) {
  const auto* channels = static_cast<const T*>(block.data);
  const Xyz stride = block.stride;
  for (int64_t sample = 0; sample < count; ++sample) {
    int32_t any = 0;  // only an outer tap can be dropped alone
    for (const auto& axis : taps) any |= axis.index[0][sample] | axis.index[K - 1][sample];
    if (HWY_LIKELY(any != kDropped)) {
      sample_channels<kWidth, false, kSlopes>(channels, stride, taps, sample, results);
    } else {
      sample_channels<kWidth, true, kSlopes>(channels, stride, taps, sample, results);
    }
  }
}

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
