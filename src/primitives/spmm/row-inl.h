// The inner loops for one row of a CSR pattern: SpMM's weighted sum, and SDDMM's dot products.
//
// A partial last vector overlaps the one before it, so no load is masked.
#if defined(VOXOPS_SPMM_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_SPMM_ROW_INL_H
#undef VOXOPS_SPMM_ROW_INL_H
#else
#define VOXOPS_SPMM_ROW_INL_H
#endif

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <span>
#include <utility>

#include "cpu/simd-inl.h"
#include "primitives/csr/csr.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::spmm::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;
using namespace csr;

// One batch element's dense matrix, and the limits that an entry is checked against.
template <class T>
struct Operand {
  const T* rows;
  int64_t stride;
  int64_t columns;
  int64_t count;
  int64_t nonzeros;
};

// The nonzeros' values. A row's are scattered, one to a cache line, so they are prefetched.
template <class R>
struct Weights {
  const R* values;
  int64_t ahead;  // the prefetch distance; that many entries must follow the row

  HWY_INLINE void prefetch_after(const Entry& entry) const {
    const uintptr_t offset = static_cast<uint32_t>((&entry)[ahead].id) * sizeof(R);  // unchecked
    __builtin_prefetch(std::bit_cast<const void*>(std::bit_cast<uintptr_t>(values) + offset));
  }
};

// Sums in registers, `kVectors` of them from `column` on.
template <int kVectors, class D, class T>
void sum_block(std::span<const Entry> entries, const Operand<T>& dense,
               const Weights<Real<T>> weights, int64_t column, Real<T>* to) {
  const D d;
  const auto [rows, stride, columns, count, nonzeros] = dense;
  const int64_t last = std::min((kVectors - 1) * kLanes<D>, columns - column - kLanes<D>);
  const auto offset = [last](int v) { return v + 1 < kVectors ? v * kLanes<D> : last; };
  std::array<hn::Vec<D>, kVectors> sums;
  HWY_UNROLL(12)
  for (int v = 0; v < kVectors; ++v) sums[v] = hn::Zero(d);
  for (const Entry& entry : entries) {
    weights.prefetch_after(entry);
    if (!entry.is_within(nonzeros, count)) [[unlikely]] {
      continue;
    }
    const auto weight = hn::Set(d, weights.values[entry.id]);
    const T* row = rows + column + entry.column * stride;
    HWY_UNROLL(12)
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(weight, load(d, row + offset(v)), sums[v]);
    }
  }
  HWY_UNROLL(12)
  for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], d, to + column + offset(v));
}

template <class T, class D = hn::ScalableTag<Real<T>>, int kMaxVectors = 12>
HWY_INLINE void sum_row(std::span<const Entry> entries, const Operand<T>& dense,
                        const Weights<Real<T>> weights, Real<T>* to) {
  if constexpr (kLanes<D> > 1) {
    if (dense.columns < kLanes<D>) {
      return sum_row<T, hn::Half<D>, 2>(entries, dense, weights, to);
    }
  }
  static constexpr auto kBlocks = []<int... kLess>(std::integer_sequence<int, kLess...>) {
    return std::array{sum_block<kLess + 1, D, T>...};
  }(std::make_integer_sequence<int, kMaxVectors>());
  for (int64_t column = 0; column < dense.columns; column += kMaxVectors * kLanes<D>) {
    const int64_t vectors = ceil_div(dense.columns - column, kLanes<D>);
    kBlocks[std::min<int64_t>(vectors, kMaxVectors) - 1](entries, dense, weights, column, to);
  }
}

// This many dot products share each load of `lhs`.
inline constexpr int kDotsAtOnce = 4;

template <class D, class T>
HWY_INLINE void dot_four(D d, const std::array<Entry, kDotsAtOnce>& entries,
                         const Operand<T>& dense, const T* lhs, T* dots) {
  std::array<hn::Vec<D>, kDotsAtOnce> sums;
  std::array<const T*, kDotsAtOnce> rows;
  const int64_t last = dense.columns - kLanes<D>;
  const auto unshared = hn::Not(hn::FirstN(d, round_up(last, kLanes<D>) - last));
  for (int i = 0; i < kDotsAtOnce; ++i) {
    rows[i] = dense.rows + entries[i].column * dense.stride;
    sums[i] = hn::IfThenElseZero(unshared, load(d, lhs + last) * load(d, rows[i] + last));
  }
  for (int64_t c = 0; c < last; c += kLanes<D>) {
    const auto factor = load(d, lhs + c);
    for (int i = 0; i < kDotsAtOnce; ++i) {
      sums[i] = hn::MulAdd(factor, load(d, rows[i] + c), sums[i]);
    }
  }
  for (int i = 0; i < kDotsAtOnce; ++i) {
    Raw<T> dot;
    store_one(hn::ReduceSum(d, sums[i]), reinterpret_cast<T*>(&dot));
    // A damaged pattern may hold one id in two threads' rows.
    std::atomic_ref(*as_raw(dots + entries[i].id)).store(dot, std::memory_order_relaxed);
  }
}

template <class T, class D = hn::ScalableTag<Real<T>>>
void dot_row(std::span<const Entry> entries, const Operand<T> dense, const T* lhs, T* dots) {
  if constexpr (kLanes<D> > 1) {
    if (dense.columns < kLanes<D>) return dot_row<T, hn::Half<D>>(entries, dense, lhs, dots);
  }
  std::array<Entry, kDotsAtOnce> pending;
  int count = 0;
  for (const Entry entry : entries) {
    if (!entry.is_within(dense.nonzeros, dense.count)) continue;
    pending[count++] = entry;
    if (count == kDotsAtOnce) dot_four(D(), pending, dense, lhs, dots);
    count %= kDotsAtOnce;
  }
  if (count == 0) return;
  std::fill(pending.begin() + count, pending.end(), pending[0]);
  dot_four(D(), pending, dense, lhs, dots);
}

}  // namespace voxops::primitives::spmm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
