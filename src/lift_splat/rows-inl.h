// What is done with the rows that a list names: a weighted sum, and a dot product with each.
//
// A last vector that would stick out of a row steps back over its neighbour instead.
#if defined(VOXOPS_LIFT_SPLAT_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_LIFT_SPLAT_ROWS_INL_H
#undef VOXOPS_LIFT_SPLAT_ROWS_INL_H
#else
#define VOXOPS_LIFT_SPLAT_ROWS_INL_H
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <span>
#include <utility>

#include "lift_splat/lists.h"
#include "runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

using splat::Entry;

// What one batch element's entries refer to.
template <class T>
struct Partners {
  const T* rows;
  int64_t stride;
  int64_t columns;
  int64_t count;
  int64_t points;
};

// A list's weights each lie in a cache line of their own, which the hardware cannot guess.
template <class R>
struct Weights {
  const R* values;
  int64_t ahead;  // how many entries early to fetch one; that many must follow the list

  HWY_INLINE void prefetch_after(const Entry& entry) const {
    const uintptr_t offset = static_cast<uint32_t>((&entry)[ahead].point) * sizeof(R);  // unchecked
    __builtin_prefetch(std::bit_cast<const void*>(std::bit_cast<uintptr_t>(values) + offset));
  }
};

// Sums in registers, `kVectors` of them from `column` on.
template <int kVectors, class D, class T>
void sum_block(std::span<const Entry> list, const Partners<T>& partners,
               const Weights<Real<T>> weights, int64_t column, Real<T>* to) {
  const D d;
  const auto [rows, stride, columns, count, points] = partners;
  const int64_t last = std::min((kVectors - 1) * kLanes<D>, columns - column - kLanes<D>);
  const auto offset = [last](int v) { return v + 1 < kVectors ? v * kLanes<D> : last; };
  std::array<hn::Vec<D>, kVectors> sums;
  HWY_UNROLL(12)
  for (int v = 0; v < kVectors; ++v) sums[v] = hn::Zero(d);
  for (const Entry& entry : list) {
    weights.prefetch_after(entry);
    if (!entry.is_within(points, count)) [[unlikely]] {
      continue;
    }
    const auto weight = hn::Set(d, weights.values[entry.point]);
    const T* row = rows + column + entry.partner * stride;
    HWY_UNROLL(12)
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(weight, load(d, row + offset(v)), sums[v]);
    }
  }
  HWY_UNROLL(12)
  for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, to + column + offset(v));
}

template <class T, class D = hn::ScalableTag<Real<T>>, int kMostVectors = 12>
HWY_INLINE void sum_rows(std::span<const Entry> list, const Partners<T>& partners,
                         const Weights<Real<T>> weights, Real<T>* to) {
  if constexpr (kLanes<D> > 1) {
    if (partners.columns < kLanes<D>) {
      return sum_rows<T, hn::Half<D>, 2>(list, partners, weights, to);
    }
  }
  static constexpr auto kBlocks = []<int... kLess>(std::integer_sequence<int, kLess...>) {
    return std::array{sum_block<kLess + 1, D, T>...};
  }(std::make_integer_sequence<int, kMostVectors>());
  for (int64_t column = 0; column < partners.columns; column += kMostVectors * kLanes<D>) {
    const int64_t vectors = ceil_div(partners.columns - column, kLanes<D>);
    kBlocks[std::min<int64_t>(vectors, kMostVectors) - 1](list, partners, weights, column, to);
  }
}

// They share each load of `own`.
inline constexpr int kDotsAtOnce = 4;

template <class D, class T>
HWY_INLINE void dot_four(D d, const std::array<Entry, kDotsAtOnce>& entries,
                         const Partners<T>& partners, const T* own, T* dots) {
  std::array<hn::Vec<D>, kDotsAtOnce> sums;
  std::array<const T*, kDotsAtOnce> rows;
  const int64_t last = partners.columns - kLanes<D>;
  const auto unshared = hn::Not(hn::FirstN(d, round_up(last, kLanes<D>) - last));
  for (int i = 0; i < kDotsAtOnce; ++i) {
    rows[i] = partners.rows + entries[i].partner * partners.stride;
    sums[i] = hn::IfThenElseZero(unshared, load(d, own + last) * load(d, rows[i] + last));
  }
  for (int64_t c = 0; c < last; c += kLanes<D>) {
    const auto factor = load(d, own + c);
    for (int i = 0; i < kDotsAtOnce; ++i) {
      sums[i] = hn::MulAdd(factor, load(d, rows[i] + c), sums[i]);
    }
  }
  for (int i = 0; i < kDotsAtOnce; ++i) {
    Raw<T> dot;
    store_one(hn::ReduceSum(d, sums[i]), reinterpret_cast<T*>(&dot));
    // A damaged plan may name a point in two threads' lists.
    std::atomic_ref(*as_raw(dots + entries[i].point)).store(dot, std::memory_order_relaxed);
  }
}

template <class T, class D = hn::ScalableTag<Real<T>>>
void dot_rows(std::span<const Entry> list, const Partners<T> partners, const T* own, T* dots) {
  if constexpr (kLanes<D> > 1) {
    if (partners.columns < kLanes<D>) return dot_rows<T, hn::Half<D>>(list, partners, own, dots);
  }
  std::array<Entry, kDotsAtOnce> waiting;
  int count = 0;
  for (const Entry entry : list) {
    if (!entry.is_within(partners.points, partners.count)) continue;
    waiting[count++] = entry;
    if (count == kDotsAtOnce) dot_four(D(), waiting, partners, own, dots);
    count %= kDotsAtOnce;
  }
  if (count == 0) return;
  std::fill(waiting.begin() + count, waiting.end(), waiting[0]);
  dot_four(D(), waiting, partners, own, dots);
}

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
