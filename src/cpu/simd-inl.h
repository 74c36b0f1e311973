// Loads and stores between storage types and the vectors that kernels compute on.
//
// Like every -inl.h, this is compiled once per instruction set, so its guard toggles.
#if defined(VOXOPS_CPU_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_CPU_SIMD_INL_H
#undef VOXOPS_CPU_SIMD_INL_H
#else
#define VOXOPS_CPU_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "base/cache.h"
#include "base/dtype.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::cpu::HWY_NAMESPACE {

using namespace cpu;  // re-exported, for those who use this namespace
namespace hn = hwy::HWY_NAMESPACE;

template <class D>
inline constexpr int64_t kLanes = hn::MaxLanes(D());

// The tag for D's lanes as T stores them. With T = uint16_t, either half type is moved without
// conversion: its bits stay in the low half of each lane.
template <class T, class D>
using Stored = hn::Rebind<Raw<T>, D>;

template <class T, class D>
HWY_INLINE hn::Vec<D> widen(D d, hn::Vec<Stored<T, D>> raw) {
  if constexpr (sizeof(T) > 2) {
    return raw;
  } else if constexpr (std::is_same_v<T, uint16_t>) {
    return hn::BitCast(d, hn::PromoteTo(hn::RebindToUnsigned<D>(), raw));
  } else if constexpr (std::is_same_v<T, Float16> && HWY_TARGET == HWY_SSE2) {
    // SSE2 has no float16 conversion, and Highway's emulation makes infinities and NaN finite.
    const hn::RebindToSigned<D> ints;
    const auto bits = hn::PromoteTo(ints, raw);
    const auto magnitude = hn::And(bits, hn::Set(ints, 0x7FFF));
    const auto rebias = hn::Set(ints, (127 - 15) << 23);
    const auto not_finite = hn::IfThenElseZero(hn::Gt(magnitude, hn::Set(ints, 0x7BFF)), rebias);
    const auto normal = hn::ShiftLeft<13>(magnitude) + rebias + not_finite;
    const auto subnormal = hn::BitCast(ints, hn::ConvertTo(d, magnitude) * hn::Set(d, 0x1p-24F));
    const auto value = hn::IfThenElse(hn::Lt(magnitude, hn::Set(ints, 0x400)), subnormal, normal);
    return hn::BitCast(d, hn::Or(value, hn::ShiftLeft<16>(hn::Xor(bits, magnitude))));
  } else {
    return hn::PromoteTo(d, hn::BitCast(hn::Rebind<T, D>(), raw));
  }
}

// Rounds to nearest, ties to even.
template <class T, class D>
HWY_INLINE hn::Vec<Stored<T, D>> narrow(D /*d*/, hn::Vec<D> v) {
  if constexpr (sizeof(T) > 2) {
    return v;
  } else if constexpr (std::is_same_v<T, uint16_t>) {
    return hn::DemoteTo(Stored<T, D>(), hn::BitCast(hn::RebindToSigned<D>(), v));
  } else {
    return hn::BitCast(Stored<T, D>(), hn::DemoteTo(hn::Rebind<T, D>(), v));
  }
}

template <class T>
HWY_INLINE auto* as_raw(T* pointer) {
  return reinterpret_cast<std::conditional_t<std::is_const_v<T>, const Raw<T>, Raw<T>>*>(pointer);
}

template <class D, class T>
HWY_INLINE hn::Vec<D> load(D d, const T* from) {
  return widen<T>(d, hn::LoadU(Stored<T, D>(), as_raw(from)));
}

template <class D, class T>
HWY_INLINE void store(hn::Vec<D> v, D d, T* to) {
  hn::StoreU(narrow<T>(d, v), Stored<T, D>(), as_raw(to));
}

// These two touch only the first `count` lanes' memory. The other lanes load as zero.
template <class D, class T>
HWY_INLINE hn::Vec<D> load_first(D d, const T* from, int64_t count) {
  return widen<T>(d, hn::LoadN(Stored<T, D>(), as_raw(from), count));
}

template <class D, class T>
HWY_INLINE void store_first(hn::Vec<D> v, D d, T* to, int64_t count) {
  hn::StoreN(narrow<T>(d, v), Stored<T, D>(), as_raw(to), count);
}

template <class T>
HWY_INLINE void store_one(Real<T> value, T* to) {
  const hn::CappedTag<Real<T>, 1> one;
  store(hn::Set(one, value), one, to);
}

// Offsets 0, step, 2 step, ... for `load_runs`.
struct Strided {
  int64_t step;
  HWY_INLINE int64_t operator[](int64_t run) const { return run * step; }
};

template <int64_t kRun, int64_t kFirst, class D, class Offsets>
HWY_INLINE hn::Vec<D> load_raw_runs(D d, const hn::TFromD<D>* from, const Offsets& offsets) {
  if constexpr (kLanes<D> == kRun) {
    return hn::LoadU(d, from + offsets[kFirst]);
  } else if constexpr (kLanes<D> == 2 * kRun && kRun * sizeof(*from) == sizeof(double)) {
    double low, high;  // as which the second load and the shuffle become one instruction
    std::memcpy(&low, from + offsets[kFirst], sizeof(double));
    std::memcpy(&high, from + offsets[kFirst + 1], sizeof(double));
    return hn::BitCast(d, hn::Dup128VecFromValues(hn::Repartition<double, D>(), low, high));
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_raw_runs<kRun, kFirst + kLanes<D> / kRun / 2>(half, from, offsets),
                       load_raw_runs<kRun, kFirst>(half, from, offsets));
  }
}

// A vector of runs of kRun elements, the i-th from `from + offsets[i]`. Plain loads beat the
// hardware's gather on most processors, and work for every type.
template <int64_t kRun, class D, class T, class Offsets>
HWY_INLINE hn::Vec<D> load_runs(D d, const T* from, const Offsets& offsets) {
  return widen<T>(d, load_raw_runs<kRun, 0>(Stored<T, D>(), as_raw(from), offsets));
}

template <class Offset>
struct EveryOther {
  const Offset* offsets;
  HWY_INLINE int64_t operator[](int64_t run) const { return offsets[2 * run]; }
};

// Lane i of `first` is `from[offsets[i]]`, and of `second` the element after it.
template <class D, class T, class Offset>
HWY_INLINE void load_pairs(D d, const T* from, const Offset* offsets, hn::Vec<D>& first,
                           hn::Vec<D>& second) {
  // Even and odd lanes' pairs interleave without crossing a 128-bit block.
  const auto even = load_runs<2>(d, from, EveryOther<Offset>{offsets});
  const auto odd = load_runs<2>(d, from, EveryOther<Offset>{offsets + 1});
  first = hn::InterleaveEven(d, even, odd);
  second = hn::InterleaveOdd(d, even, odd);
}

// As many int32 lanes as D has.
template <class D>
using Int32s = hn::Rebind<int32_t, D>;

// Truncates. The values must fit.
template <class D>
HWY_INLINE hn::Vec<Int32s<D>> to_int32(D /*d*/, hn::Vec<D> v) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return hn::ConvertInRangeTo(Int32s<D>(), v);
  } else {
    return hn::DemoteInRangeTo(Int32s<D>(), v);
  }
}

template <class D>
HWY_INLINE hn::Vec<D> from_int32(D d, hn::Vec<Int32s<D>> v) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return hn::ConvertTo(d, v);
  } else {
    return hn::PromoteTo(d, v);
  }
}

template <class D>
HWY_INLINE hn::Mask<D> mask_like(D d, hn::Mask<Int32s<D>> mask) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return hn::RebindMask(d, mask);
  } else {
    return hn::RebindMask(d, hn::PromoteMaskTo(hn::RebindToSigned<D>(), Int32s<D>(), mask));
  }
}

template <class D>
HWY_INLINE hn::Mask<Int32s<D>> mask_of_int32s(D d, hn::Mask<D> mask) {
  if constexpr (sizeof(hn::TFromD<D>) == 4) {
    return hn::RebindMask(Int32s<D>(), mask);
  } else {
    return hn::DemoteMaskTo(Int32s<D>(), d, mask);
  }
}

// For rows too short to be worth a call of memcpy.
template <size_t kMaxBytes = HWY_MAX_BYTES, class T>
HWY_INLINE void copy_row(const T* from, int64_t count, T* to) {
  using D = hn::CappedTag<Raw<T>, kMaxBytes / sizeof(T)>;
  const D d;
  if (count >= kLanes<D>) {
    const int64_t last = count - kLanes<D>;
    for (int64_t i = 0; i < last; i += kLanes<D>) {
      hn::StoreU(hn::LoadU(d, as_raw(from + i)), d, as_raw(to + i));
    }
    hn::StoreU(hn::LoadU(d, as_raw(from + last)), d, as_raw(to + last));
  } else if constexpr (kLanes<D> > 1) {
    copy_row<kMaxBytes / 2>(from, count, to);
  }
}

}  // namespace voxops::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
