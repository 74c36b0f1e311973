// The inner loops, over one sum's samples and one group's channels.
#if defined(VOXOPS_BILINEAR_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BILINEAR_ROWS_INL_H
#undef VOXOPS_BILINEAR_ROWS_INL_H
#else
#define VOXOPS_BILINEAR_ROWS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "cpu/dense_rows.h"
#include "primitives/bilinear/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::bilinear::HWY_NAMESPACE {

// One head's channels of each pixel. A corner that is off its map gets a spare row, so that no
// branch depends on it: zeros to read, or anything to write.
template <class T>
struct Pixels {
  T* first;
  int64_t stride;
  T* spare;

  Pixels from(int64_t column) const { return {first + column, stride, spare + column}; }

  HWY_INLINE std::array<T*, 4> at(const std::array<int32_t, 4>& rows) const {
    const auto row = [this](int64_t index) {
      T* pixel = first + std::max<int64_t>(index, 0) * stride;
      // Even odds make the compiler choose without a branch.
      return __builtin_expect_with_probability(index < 0, 0, 0.5) ? spare : pixel;
    };
    return {row(rows[0]), row(rows[1]), row(rows[2]), row(rows[3])};
  }

  template <class R>
  HWY_INLINE void prefetch_for(const Sum<R>& sum, int64_t channels) const {
    for (const int32_t place : sum.used) {
      for (const T* row : at(sum.rows[place])) prefetch(row, channels);
    }
  }
};

// The weights of one group's samples, by their places in the tile.
template <class R>
struct GroupWeights {
  const R* values;
  int64_t stride;
  int32_t first;

  int64_t offset_of(int32_t place) const { return (place - first) * stride; }
  R operator[](int32_t place) const { return values[offset_of(place)]; }
};

template <class R>
GroupWeights<R> weights_of(const Sum<R>& sum, int64_t group, const Sizes& n) {
  return {sum.weights + group, n.groups, sum.first};
}

template <class T, class R>
HWY_INLINE const T* grad_of(const Sum<R>& sum, const DenseRows& grads, const Sizes& n) {
  const T* grad = grads.first<T>(sum.batch) + sum.in_batch * grads.stride();
  if (n.heads > 1) prefetch(grad + sum.ahead * grads.stride(), n.channels());
  return grad;
}

// A few vectors of adjacent channels, which stay in registers through a sum's samples.
template <class Tag, int kCount, bool kPartial = false>
struct Block {
  using D = Tag;
  static constexpr int kVectors = kCount;

  int64_t lanes = kLanes<D>;  // of a partial vector

  template <class T>
  HWY_INLINE hn::Vec<D> read(const T* row, int vector) const {
    return kPartial ? load_first(D(), row, lanes) : load(D(), row + vector * kLanes<D>);
  }
  template <class T>
  HWY_INLINE void write(hn::Vec<D> values, T* row, int vector) const {
    kPartial ? store_first(values, D(), row, lanes) : store(values, D(), row + vector * kLanes<D>);
  }
};

// Calls `visit(block, column)` on blocks that cover the columns.
template <class R, class Visit>
HWY_INLINE void for_each_block(Range columns, const Visit& visit) {
  using D = hn::ScalableTag<R>;
  constexpr int64_t kStep = kLanes<D>;
  int64_t column = columns.begin;
  for (; column + 4 * kStep <= columns.end; column += 4 * kStep) visit(Block<D, 4>{}, column);
  for (; column + 2 * kStep <= columns.end; column += 2 * kStep) visit(Block<D, 2>{}, column);
  for (; column + 1 < columns.end; column += kStep) {
    visit(Block<D, 1, true>{std::min(kStep, columns.end - column)}, column);
  }
  if (column < columns.end) visit(Block<hn::CappedTag<R, 1>, 1>{}, column);
}

template <class R, class T, class Block>
HWY_INLINE void add_up(Block block, const Sum<R>& sum, Pixels<const T> pixels,
                       GroupWeights<R> weights, T* to) {
  const typename Block::D d;
  std::array<hn::Vec<decltype(d)>, Block::kVectors> totals;
  totals.fill(hn::Zero(d));
  for (const int32_t place : sum.used) {
    const auto rows = pixels.at(sum.rows[place]);
    const auto& factors = sum.factors[place];
    const auto weight = hn::Set(d, weights[place]);
    HWY_UNROLL(4)
    for (int v = 0; v < Block::kVectors; ++v) {
      auto sample = hn::Set(d, factors[0]) * block.read(rows[0], v);
      for (int c = 1; c < 4; ++c) {
        sample = hn::MulAdd(hn::Set(d, factors[c]), block.read(rows[c], v), sample);
      }
      totals[v] = hn::MulAdd(weight, sample, totals[v]);
    }
  }
  for (int v = 0; v < Block::kVectors; ++v) block.write(totals[v], to, v);
}

template <class R, class T, class Block>
HWY_INLINE void spread(Block block, const Sum<R>& sum, const T* grad, GroupWeights<R> weights,
                       Pixels<R> pixels) {
  const typename Block::D d;
  std::array<hn::Vec<decltype(d)>, Block::kVectors> grads;
  for (int v = 0; v < Block::kVectors; ++v) grads[v] = block.read(grad, v);
  for (const int32_t place : sum.used) {
    const auto rows = pixels.at(sum.rows[place]);
    const std::array<R, 4> factors = sum.factors[place];
    const R weight = weights[place];
    HWY_UNROLL(4)
    for (int c = 0; c < 4; ++c) {
      const auto share = hn::Set(d, weight * factors[c]);
      for (int v = 0; v < Block::kVectors; ++v) {
        block.write(hn::MulAdd(share, grads[v], block.read(rows[c], v)), rows[c], v);
      }
    }
  }
}

// The sum of each one's lanes.
template <class D, class V = hn::Vec<D>, class R = hn::TFromD<D>>
HWY_INLINE Blend<R> sum_lanes(D d, V a, V b, V c) {
  if constexpr (sizeof(R) == 8 || kLanes<D> == 1) {
    return {hn::ReduceSum(d, a), hn::ReduceSum(d, b), hn::ReduceSum(d, c)};
  } else if constexpr (kLanes<D> > 4) {
    const hn::Half<D> half;
    const auto fold = [half](V v)
                          HWY_ATTR { return hn::LowerHalf(half, v) + hn::UpperHalf(half, v); };
    return sum_lanes(half, fold(a), fold(b), fold(c));
  } else {
    const auto pairs = [d](V low, V high) HWY_ATTR {
      return hn::ConcatEven(d, high, low) + hn::ConcatOdd(d, high, low);
    };
    std::array<R, 4> sums;
    hn::StoreU(pairs(pairs(a, b), pairs(c, c)), d, sums.data());
    return {sums[0], sums[1], sums[2]};
  }
}

// Calls `use(place, blend)` with the dot products of `grad` with each sample and its derivatives.
template <class R, class T, class Block, class Use>
HWY_INLINE void dot(Block block, const Sum<R>& sum, const T* grad, Pixels<const T> pixels,
                    const Use& use) {
  const typename Block::D d;
  using V = hn::Vec<decltype(d)>;
  std::array<V, Block::kVectors> grads;
  for (int v = 0; v < Block::kVectors; ++v) grads[v] = block.read(grad, v);
  for (const int32_t place : sum.used) {
    const auto rows = pixels.at(sum.rows[place]);
    std::array<V, 4> dots;
    HWY_UNROLL(4)
    for (int c = 0; c < 4; ++c) {
      dots[c] = grads[0] * block.read(rows[c], 0);
      for (int v = 1; v < Block::kVectors; ++v) {
        dots[c] = hn::MulAdd(grads[v], block.read(rows[c], v), dots[c]);
      }
    }
    const auto blend =
        Blend<V>::of(dots, hn::Set(d, sum.right[place]), hn::Set(d, sum.down[place]));
    use(place, sum_lanes(d, blend.value, blend.along_x, blend.along_y));
  }
}

}  // namespace voxops::primitives::bilinear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
