// A running maximum with its index in each lane.
#if defined(VOXOPS_ADAPTIVE_MAX_POOL3D_BEST_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_ADAPTIVE_MAX_POOL3D_BEST_INL_H
#undef VOXOPS_ADAPTIVE_MAX_POOL3D_BEST_INL_H
#else
#define VOXOPS_ADAPTIVE_MAX_POOL3D_BEST_INL_H
#endif

#include <array>
#include <limits>

#include "cpu/simd-inl.h"
#include "ops/pooling/adaptive_max_pool3d/windows.h"
#include "ops/pooling/adaptive_max_pool3d/wins-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE {

template <class D>
struct Best {
  using I = hn::RebindToSigned<D>;

  hn::Vec<D> value;
  hn::Vec<I> index;

  static HWY_INLINE hn::Vec<I> all(int64_t index) {
    return hn::Set(I(), static_cast<hn::TFromD<I>>(index));
  }

  // The initial state: -inf at the window's first index, which stays if nothing beats it.
  static HWY_INLINE Best before(hn::Vec<I> first) {
    return {hn::Set(D(), -std::numeric_limits<hn::TFromD<D>>::infinity()), first};
  }

  // `other` comes later in the window than anything seen so far.
  HWY_INLINE void take_later(Best other) { take(later_wins(other.value, value), other); }

  // `other` may come earlier or later.
  HWY_INLINE void merge(Best other) {
    take(wins(other.value, value, hn::RebindMask(D(), hn::Lt(other.index, index))), other);
  }

  // The best of all lanes.
  HWY_INLINE auto reduce() const {
    if constexpr (kLanes<D> == 1) {
      return *this;
    } else {
      using Half = Best<hn::Half<D>>;
      const hn::Half<D> half;
      const typename Half::I half_index;
      Half lower{hn::LowerHalf(half, value), hn::LowerHalf(half_index, index)};
      lower.merge({hn::UpperHalf(half, value), hn::UpperHalf(half_index, index)});
      return lower.reduce();
    }
  }

  template <class T>
  HWY_INLINE void store_to(T* values, int64_t* indices) const {
    store(value, D(), values);
    if constexpr (sizeof(hn::TFromD<I>) == 8) {
      hn::StoreU(index, I(), indices);
    } else if constexpr (kLanes<D> == 1) {
      *indices = hn::GetLane(index);
    } else {
      const hn::Repartition<int64_t, I> wide;
      hn::StoreU(hn::PromoteLowerTo(wide, index), wide, indices);
      hn::StoreU(hn::PromoteUpperTo(wide, index), wide, indices + kLanes<D> / 2);
    }
  }

 private:
  HWY_INLINE void take(hn::Mask<D> mask, Best other) {
    value = hn::IfThenElse(mask, other.value, value);
    index = hn::IfThenElse(hn::RebindMask(I(), mask), other.index, index);
  }
};

// Scans a window with kVectors adjacent vectors, from `data` on. `read(at)` loads one. All lanes
// are at the same position in the window, so they share one index.
template <class D, int kVectors, class T, class Read>
HWY_INLINE std::array<Best<D>, kVectors> scan(const Pooling<T>& p, const T* data,
                                              const Window& window, const Read& read) {
  const auto [zs, ys, xs] = window;
  std::array<Best<D>, kVectors> best;
  best.fill(Best<D>::before(Best<D>::all((zs.begin * p.y.size + ys.begin) * p.x.size + xs.begin)));
  for (int64_t z = zs.begin; z < zs.end; ++z) {
    for (int64_t y = ys.begin; y < ys.end; ++y) {
      for (int64_t x = xs.begin; x < xs.end; ++x) {
        const T* at = data + z * p.z.stride + y * p.y.stride + x * p.x.stride;
        const auto index = Best<D>::all((z * p.y.size + y) * p.x.size + x);
        for (int v = 0; v < kVectors; ++v) best[v].take_later({read(at + v * kLanes<D>), index});
      }
    }
  }
  return best;
}

template <class D>
struct ReadAdjacent {
  template <class T>
  HWY_INLINE hn::Vec<D> operator()(const T* at) const {
    return load(D(), at);
  }
};

// Enough independent comparisons to hide their latency.
inline constexpr int kVectorsAtOnce = 4;

}  // namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
