// The inner loops of the CPU's reductions, each over one row. They take whole vectors, then a half,
// a quarter and so on.
#if defined(VOXOPS_SEGMENT_REDUCE_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_SEGMENT_REDUCE_ROWS_INL_H
#undef VOXOPS_SEGMENT_REDUCE_ROWS_INL_H
#else
#define VOXOPS_SEGMENT_REDUCE_ROWS_INL_H
#endif

#include "cpu/simd-inl.h"
#include "primitives/segment_reduce/extremum-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::segment_reduce::HWY_NAMESPACE {

using namespace segment_reduce;

// As many lanes as a vector of int64 has, for the winners.
template <class R>
using BesideWinners = hn::Rebind<R, hn::ScalableTag<int64_t>>;

// Calls `body(d, first column)` for each vector.
template <class D, class Body>
HWY_INLINE void for_each_vector(Range columns, const Body& body) {
  for (; columns.size() >= kLanes<D>; columns.begin += kLanes<D>) body(D(), columns.begin);
  if constexpr (kLanes<D> > 1) {
    if (columns.size() > 0) for_each_vector<hn::Half<D>>(columns, body);
  }
}

template <class T>
HWY_INLINE void add_row(const T* row, int64_t count, Real<T>* sums) {
  for_each_vector<hn::ScalableTag<Real<T>>>({0, count}, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::LoadU(d, sums + i) + load(d, row + i), d, sums + i);
  });
}

// Adds the row divided by `parts`.
template <class T>
HWY_INLINE void add_share(const T* row, int64_t parts, int64_t count, Real<T>* sums) {
  for_each_vector<hn::ScalableTag<Real<T>>>({0, count}, [=](auto d, int64_t i) HWY_ATTR {
    const auto share = load(d, row + i) / hn::Set(d, static_cast<Real<T>>(parts));
    hn::StoreU(hn::LoadU(d, sums + i) + share, d, sums + i);
  });
}

// Adds the columns whose winner is `index`.
template <class T>
HWY_INLINE void add_won(const T* row, const int64_t* winners, int64_t index, int64_t count,
                        Real<T>* sums) {
  for_each_vector<BesideWinners<Real<T>>>({0, count}, [=](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<int64_t, decltype(d)> wide;
    const auto won = hn::Eq(hn::LoadU(wide, winners + i), hn::Set(wide, index));
    const auto part = hn::IfThenElseZero(mask_like(d, mask_of_int32s(wide, won)), load(d, row + i));
    hn::StoreU(hn::LoadU(d, sums + i) + part, d, sums + i);
  });
}

template <class R>
HWY_INLINE void divide_row(R* sums, int64_t count, int64_t by) {
  for_each_vector<hn::ScalableTag<R>>({0, count}, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(hn::LoadU(d, sums + i) / hn::Set(d, static_cast<R>(by)), d, sums + i);
  });
}

// A segment's extremes so far, and the rows that they came from unless `winners` is null.
template <class R>
struct Leaders {
  R* values;
  int64_t* winners;
  int64_t columns;

  // Those of a later segment.
  HWY_INLINE Leaders operator[](int64_t segment) const {
    return {values + segment * columns, winners == nullptr ? nullptr : winners + segment * columns,
            columns};
  }

  // A segment's first row wins every column, whatever is there.
  template <class T>
  HWY_INLINE void offer(Extremum which, const T* row, int64_t index, bool is_first) const {
    const auto take = [=, best = values](auto d, int64_t i) HWY_ATTR {
      const auto value = load(d, row + i), held = hn::LoadU(d, best + i);
      const auto wins = hn::Or(hn::SetMask(d, is_first), replaces(d, which, value, held));
      hn::StoreU(hn::IfThenElse(wins, value, held), d, best + i);
      return wins;
    };
    if (winners == nullptr) return for_each_vector<hn::ScalableTag<R>>({0, columns}, take);
    for_each_vector<BesideWinners<R>>({0, columns}, [=, to = winners](auto d, int64_t i) HWY_ATTR {
      const hn::Rebind<int64_t, decltype(d)> wide;
      const auto wins = mask_like(wide, mask_of_int32s(d, take(d, i)));
      hn::StoreU(hn::IfThenElse(wins, hn::Set(wide, index), hn::LoadU(wide, to + i)), wide, to + i);
    });
  }
};

}  // namespace voxops::primitives::segment_reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
