// What the forward pass and the weight's gradient share: lists of pairs, and the block of a matrix
// product that stays in registers.
#if defined(VOXOPS_SPARSE_CONV_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_SPARSE_CONV_PRODUCT_INL_H
#undef VOXOPS_SPARSE_CONV_PRODUCT_INL_H
#else
#define VOXOPS_SPARSE_CONV_PRODUCT_INL_H
#endif

#include <algorithm>
#include <array>
#include <type_traits>

#include "cpu/real_rows.h"
#include "cpu/simd-inl.h"
#include "ops/sparse/sparse_conv/kernels.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::sparse::sparse_conv::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

template <class R>
inline constexpr int64_t kVector = kLanes<hn::ScalableTag<R>>;

// The outputs of a tile that have an input at one tap.
struct Pairs {
  static constexpr int64_t kMaxTile = 1024;
  static constexpr int64_t kSlack = 32;  // for whole vectors, and for padding

  std::array<uint32_t, kMaxTile + kSlack> inputs;
  std::array<uint32_t, kMaxTile + kSlack> outputs;  // counted from the tile's first
  int64_t count;

  HWY_INLINE void list(const Rulebook& sources, int64_t tap, Range tile) {
    using D = hn::ScalableTag<uint32_t>;
    const D d;
    const auto* entries = reinterpret_cast<const uint32_t*>(sources[tap] + tile.begin);
    const auto limit = hn::Set(d, sources.limit());
    int64_t listed = 0;
    for (int64_t i = 0; i < tile.size(); i += kLanes<D>) {
      const auto rows = tile.size() - i >= kLanes<D>
                            ? hn::LoadU(d, entries + i)
                            : hn::LoadNOr(limit, d, entries + i, tile.size() - i);
      const auto exists = hn::Lt(rows, limit);
      hn::StoreU(hn::Compress(rows, exists), d, &inputs[listed]);
      hn::StoreU(hn::Compress(hn::Iota(d, i), exists), d, &outputs[listed]);
      listed += hn::CountTrue(d, exists);
    }
    count = listed;
  }
};

// A block's sums, one vector of each operand and no more must fit in the registers.
inline constexpr int kWidestBlock = HWY_REGISTERS >= 32 ? 4 : 2;
template <int kVectors>
inline constexpr int kBlockRows = kVectors == kWidestBlock ? 6 : 8;

// Cuts whole vectors of columns into panels, as wide as they can be, and calls
// `visit(vectors, first column)` for each, with the vectors as an integral constant.
template <class R, int kVectors = kWidestBlock, class Visit>
HWY_INLINE void for_each_panel(Range columns, const Visit& visit) {
  for (; columns.size() >= kVectors * kVector<R>; columns.begin += kVectors * kVector<R>) {
    visit(std::integral_constant<int, kVectors>(), columns.begin);
  }
  if constexpr (kVectors > 1) for_each_panel<R, kVectors / 2>(columns, visit);
}

template <class R, int kRows, int kVectors>
class Block {
 public:
  // Calls `visit(sum, row, first column)` for each vector.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) {
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) visit(sums_[row][v], row, v * kVector<R>);
    }
  }

  // Adds the outer product of `left(0)`, `left(1)`, ... and the values at `right`.
  template <class Left>
  HWY_INLINE void add(const Left& left, const R* right) {
    const D d;
    std::array<hn::Vec<D>, kVectors> factors;
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) factors[v] = hn::LoadU(d, right + v * kVector<R>);
    HWY_UNROLL(8)
    for (int row = 0; row < kRows; ++row) {
      const auto factor = hn::Set(d, left(row));
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        sums_[row][v] = hn::MulAdd(factor, factors[v], sums_[row][v]);
      }
    }
  }

 private:
  using D = hn::ScalableTag<R>;

  std::array<std::array<hn::Vec<D>, kVectors>, kRows> sums_;
};

}  // namespace voxops::ops::sparse::sparse_conv::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
