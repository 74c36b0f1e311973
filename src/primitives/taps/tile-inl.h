// The taps of a tile of samples along one axis, stored so that either a sample or a vector of them
// can be loaded.
#if defined(VOXOPS_TAPS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_TAPS_TILE_INL_H
#undef VOXOPS_TAPS_TILE_INL_H
#else
#define VOXOPS_TAPS_TILE_INL_H
#endif

#include <algorithm>
#include <array>

#include "base/range.h"
#include "cpu/simd-inl.h"
#include "primitives/taps/axis-inl.h"
#include "primitives/taps/tile.h"
#include "tensor/matrix.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::taps::HWY_NAMESPACE {

// One value for each sample of a tile.
template <class T>
struct alignas(64) PerSample : std::array<T, kTile> {};

// Several of them, as the columns of a matrix.
template <class R, size_t kCount>
struct Columns : std::array<PerSample<R>, kCount> {
  Matrix matrix() { return {this, kDType<R>, 1, kTile}; }
};

template <class R, int K>
struct AxisTaps {
  std::array<PerSample<int32_t>, K> index;
  std::array<PerSample<R>, K> weight;
  std::array<PerSample<R>, K> slope;  // of two opposite ones, only the second is filled
};

// `axis` is a copy, so that the stores cannot alias it.
template <Padding kPadding, bool kSlopes, class R, int K>
void locate_padded(const Axis<R> axis, const PerSample<R>& coordinates, int64_t count,
                   AxisTaps<R, K>& taps) {
  using D = hn::ScalableTag<R>;
  const D d;
  for (int64_t s = 0; s < count; s += kLanes<D>) {
    const auto lanes = axis.template taps_of<kPadding, K>(hn::Load(d, &coordinates[s]));
    for (int k = 0; k < K; ++k) {
      hn::Store(lanes.index[k], Int32s<D>(), &taps.index[k][s]);
      if constexpr (K > 1) hn::Store(lanes.weight[k], d, &taps.weight[k][s]);
      if (kSlopes && (K > 2 || k > 0)) hn::Store(lanes.slope[k], d, &taps.slope[k][s]);
    }
  }
}

// Fills whole vectors: `coordinates` is padded to match.
template <bool kSlopes, class R, int K>
void locate(const Axis<R>& axis, const PerSample<R>& coordinates, int64_t count,
            AxisTaps<R, K>& taps) {
  axis.with_padding([&]<Padding kPadding>() {
    locate_padded<kPadding, kSlopes>(axis, coordinates, count, taps);
  });
}

// Zeros from `count` to the end of its vector.
template <class R>
HWY_INLINE void pad_to_vector(PerSample<R>& values, int64_t count) {
  for (; count % kLanes<hn::ScalableTag<R>> != 0; ++count) values[count] = 0;
}

}  // namespace voxops::primitives::taps::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
