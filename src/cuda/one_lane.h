// Scalar versions of the Highway operations that the maths shared with the CPU needs.
#pragma once

#include <cmath>
#include <cstdint>

#include "base/dtype.h"
#include "cuda/platform.h"

#undef HWY_INLINE
#define HWY_INLINE __device__ __forceinline__
#undef HWY_ATTR
#define HWY_ATTR
#define HWY_NAMESPACE one_lane
#define HWY_BEFORE_NAMESPACE() static_assert(true)
#define HWY_AFTER_NAMESPACE() static_assert(true)

namespace voxops::cuda::one_lane {

using namespace cuda;  // re-exported, for those who use this namespace

namespace hn {

template <class T>
struct ScalableTag {
  using Lane = T;
};

template <class D>
using Vec = D::Lane;

template <class D>
using Mask = bool;

// clang-format off
template <class D> HWY_INLINE Vec<D> Set(D /*d*/, Vec<D> value) { return value; }
template <class D> HWY_INLINE Vec<D> Zero(D /*d*/) { return 0; }

template <class V> HWY_INLINE V Abs(V v) { return std::abs(v); }
template <class V> HWY_INLINE V Neg(V v) { return -v; }
template <class V> HWY_INLINE V Floor(V v) { return std::floor(v); }
template <class V> HWY_INLINE V Round(V v) { return std::rint(v); }
template <class V> HWY_INLINE V Min(V a, V b) { return b < a ? b : a; }
template <class V> HWY_INLINE V Max(V a, V b) { return a < b ? b : a; }
template <class V> HWY_INLINE V Clamp(V v, V low, V high) { return Min(v < low ? low : v, high); }
template <class V> HWY_INLINE V MulAdd(V a, V b, V c) { return std::fma(a, b, c); }
HWY_INLINE int32_t BroadcastSignBit(int32_t v) { return v >> 31; }

template <class V> HWY_INLINE bool Eq(V a, V b) { return a == b; }
template <class V> HWY_INLINE bool Lt(V a, V b) { return a < b; }
template <class V> HWY_INLINE bool Le(V a, V b) { return a <= b; }
template <class V> HWY_INLINE bool Gt(V a, V b) { return a > b; }
template <class V> HWY_INLINE bool Ge(V a, V b) { return a >= b; }
template <class V> HWY_INLINE bool IsNaN(V v) { return std::isnan(v); }
template <class V> HWY_INLINE bool IsFinite(V v) { return std::isfinite(v); }

template <class V> HWY_INLINE V And(V a, V b) { return a & b; }
template <class V> HWY_INLINE V Or(V a, V b) { return a | b; }
HWY_INLINE bool Not(bool mask) { return !mask; }
HWY_INLINE bool Xor(bool a, bool b) { return a != b; }
HWY_INLINE bool AndNot(bool no, bool yes) { return !no && yes; }
HWY_INLINE int32_t AndNot(int32_t no, int32_t yes) { return ~no & yes; }

template <class V> HWY_INLINE V IfThenElse(bool mask, V yes, V no) { return mask ? yes : no; }
template <class V> HWY_INLINE V IfThenElseZero(bool mask, V yes) { return mask ? yes : 0; }
template <class V> HWY_INLINE V IfThenZeroElse(bool mask, V no) { return mask ? 0 : no; }
// clang-format on

}  // namespace hn

template <class D>
using Int32s = hn::ScalableTag<int32_t>;

template <class D>
HWY_INLINE int32_t to_int32(D /*d*/, hn::Vec<D> v) {
  return static_cast<int32_t>(v);
}

template <class D>
HWY_INLINE hn::Vec<D> from_int32(D /*d*/, int32_t v) {
  return static_cast<hn::Vec<D>>(v);
}

}  // namespace voxops::cuda::one_lane
