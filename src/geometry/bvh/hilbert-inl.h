// Sorts points along a Hilbert curve, so that neighbours in the order are close in space.
#if defined(VOXOPS_BVH_HILBERT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BVH_HILBERT_INL_H
#undef VOXOPS_BVH_HILBERT_INL_H
#else
#define VOXOPS_BVH_HILBERT_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>

#include "cpu/simd-inl.h"
#include "geometry/bvh/bvh.h"
#include "geometry/point.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

inline constexpr int kCurveBits = 9;  // per axis

// A cell's index along the curve, by Skilling's method: undo each level's rotation, then decode the
// Gray code.
template <class D>
HWY_INLINE hn::Vec<D> hilbert_code(D d, std::array<hn::Vec<D>, 3> cell) {
  auto digits = hn::Zero(d);
  HWY_UNROLL(16)
  for (int level = kCurveBits - 1; level >= 0; --level) {
    const auto bit = hn::Set(d, 1 << level), below = hn::Set(d, (1 << level) - 1);
    for (auto& axis : cell) {
      const auto is_set = hn::TestBit(axis, bit);
      const auto swapped = hn::IfThenZeroElse(is_set, hn::And(hn::Xor(cell[0], axis), below));
      digits = hn::Or(digits + digits, hn::IfThenElseZero(is_set, hn::Set(d, 1)));
      cell[0] = hn::Xor(cell[0], hn::IfThenElse(is_set, below, swapped));
      axis = hn::Xor(axis, swapped);
    }
  }
  for (int shift = 1; shift < 3 * kCurveBits; shift *= 2) {
    digits = hn::Xor(digits, hn::ShiftRightSame(digits, shift));
  }
  return digits;
}

// A run of points that share a cell gets a finer curve of its own, so an outlier costs one more
// pass and nothing else. The sort is stable. Points that are not finite come last, class by class,
// as one among the others would give its leaf bounds that no search can prune.
template <class R>
class HilbertSort {
 public:
  HilbertSort(const Bvh<R>& tree, std::byte* workspace)
      : tree_(tree), keys_(reinterpret_cast<Key*>(workspace)), spare_(keys_ + tree.slots()) {}

  void sort(Range slots) const {  // NOLINT(misc-no-recursion): R's exponents bound the depth
    if (slots.size() <= 2 * kFanout) return;
    const Cube cube = bounding_cube(slots);
    if (cube.half_side == 0 && slots.size() < tree_.points()) return;  // copies of one point
    make_keys(slots, cube);
    sort_keys(slots);
    for (int axis = 0; axis < 3; ++axis) permute(tree_.coordinates(axis), slots);
    permute(tree_.ids(), slots);
    for (int64_t begin = slots.begin, end = 0; begin + 2 * kFanout < slots.end; begin = end) {
      end = begin + 1;
      if (keys_[begin].code != keys_[begin + 2 * kFanout].code) continue;
      while (end < slots.end && keys_[end].code == keys_[begin].code) ++end;
      if (end - begin < slots.size() && keys_[begin].code <= kLastFiniteCode) sort({begin, end});
    }
  }

 private:
  using D = hn::CappedTag<R, kFanout>;

  struct Key {
    uint32_t code;
    uint32_t slot;
  };

  struct Cube {
    std::array<R, 3> lowest;
    R half_side = 0;  // half, as the whole side may overflow
  };

  static constexpr uint32_t kLastFiniteCode = (1 << 3 * kCurveBits) - 1 - kNanClass;

  HWY_INLINE hn::Vec<D> read(int axis, int64_t slot, int64_t end) const {
    const R* from = tree_.coordinates(axis) + slot;
    return hn::LoadNOr(hn::NaN(D()), D(), from, end - slot);
  }

  // Of the coordinates that are finite.
  Cube bounding_cube(Range slots) const {
    const D d;
    Cube cube;
    for (int axis = 0; axis < 3; ++axis) {
      auto low = hn::Inf(d), high = hn::Neg(low);
      for (int64_t i = slots.begin; i < slots.end; i += kLanes<D>) {
        const auto v = read(axis, i, slots.end);
        low = hn::IfThenElse(hn::IsFinite(v), hn::Min(low, v), low);
        high = hn::IfThenElse(hn::IsFinite(v), hn::Max(high, v), high);
      }
      cube.lowest[axis] = hn::ReduceMin(d, low);
      cube.half_side = std::max(cube.half_side, hn::ReduceMax(d, high) / 2 - cube.lowest[axis] / 2);
    }
    return cube;
  }

  void make_keys(Range slots, const Cube& cube) const {
    const D d;
    const Int32s<D> ints;
    constexpr R kLast = (1 << kCurveBits) - 1;
    const auto last = hn::Set(d, kLast);
    const auto scale = hn::Set(d, cube.half_side > 0 ? kLast / 2 / cube.half_side : 0);
    for (int64_t i = slots.begin; i < slots.end; i += kLanes<D>) {
      std::array<hn::Vec<Int32s<D>>, 3> cell;
      auto finite = hn::FirstN(d, kLanes<D>);
      for (int axis = 0; axis < 3; ++axis) {
        const auto coordinate = read(axis, i, slots.end);
        const auto v = (coordinate - hn::Set(d, cube.lowest[axis])) * scale;
        finite = hn::And(finite, hn::IsFinite(coordinate));
        cell[axis] =
            to_int32(d, hn::IfThenElse(hn::And(hn::Ge(v, hn::Zero(d)), hn::Lt(v, last)), v, last));
      }
      std::array<int32_t, kFanout> codes;
      hn::StoreU(hn::Min(hilbert_code(ints, cell), hn::Set(ints, kLastFiniteCode)), ints,
                 codes.data());
      const int64_t lanes = std::min(kLanes<D>, slots.end - i);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        spare_[i + lane] = {static_cast<uint32_t>(codes[lane]), static_cast<uint32_t>(i + lane)};
      }
      if (!hn::AllTrue(d, finite)) set_infinities_apart({i, i + lanes});
    }
  }

  void set_infinities_apart(Range slots) const {
    for (int64_t slot = slots.begin; slot < slots.end; ++slot) {
      const int kind = infinity_class(tree_.point(slot));
      if (kind != 0) spare_[slot].code = kLastFiniteCode + kind;
      for (int axis = 0; axis < 3 && kind == kNanClass; ++axis) {  // so that no bounds hold it
        tree_.coordinates(axis)[slot] = std::numeric_limits<R>::quiet_NaN();
      }
    }
  }

  // An LSD radix sort in three passes, from `spare_` to `keys_`.
  void sort_keys(Range slots) const {
    constexpr uint32_t kValues = 1 << kCurveBits;
    const auto digit = [](Key key, int pass) {
      return key.code >> pass * kCurveBits & (kValues - 1);
    };
    std::array<std::array<uint32_t, kValues>, 3> cursors{};
    std::span from(spare_ + slots.begin, slots.size()), to(keys_ + slots.begin, slots.size());
    for (const Key key : from) {
      for (int pass = 0; pass < 3; ++pass) ++cursors[pass][digit(key, pass)];
    }
    for (int pass = 0; pass < 3; ++pass, std::swap(from, to)) {
      auto& cursor = cursors[pass];
      std::exclusive_scan(cursor.begin(), cursor.end(), cursor.begin(), 0U);
      for (const Key key : from) to[cursor[digit(key, pass)]++] = key;
    }
  }

  template <class T>
  void permute(T* values, Range slots) const {
    auto* moved = reinterpret_cast<std::byte*>(spare_ + slots.begin);
    for (int64_t i = 0; i < slots.size(); ++i) {
      std::memcpy(moved + i * sizeof(T), values + keys_[slots.begin + i].slot, sizeof(T));
    }
    std::memcpy(values + slots.begin, moved, slots.size() * sizeof(T));
  }

  const Bvh<R>& tree_;
  Key* keys_;
  Key* spare_;
};

}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
