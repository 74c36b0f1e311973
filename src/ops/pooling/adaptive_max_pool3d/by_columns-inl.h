// A lane per column: whole rows are reduced over depth and height first, then along the row.
#if defined(VOXOPS_ADAPTIVE_MAX_POOL3D_BY_COLUMNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_ADAPTIVE_MAX_POOL3D_BY_COLUMNS_INL_H
#undef VOXOPS_ADAPTIVE_MAX_POOL3D_BY_COLUMNS_INL_H
#else
#define VOXOPS_ADAPTIVE_MAX_POOL3D_BY_COLUMNS_INL_H
#endif

#include <algorithm>
#include <array>

#include "base/scratch.h"
#include "cpu/team.h"
#include "ops/pooling/adaptive_max_pool3d/best-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE {

// Scratch grows with a window's width, and for wider ones could outgrow the input.
inline constexpr int64_t kMaxColumnsPerWindow = 4096;

// Reads columns that are strided, or fewer than a vector: spare lanes repeat the last.
template <class D>
struct ReadSpaced {
  ReadSpaced(int64_t stride, int64_t count) {
    for (int64_t i = 0; i < kLanes<D>; ++i) offsets[i] = std::min(i, count - 1) * stride;
  }

  template <class T>
  HWY_INLINE hn::Vec<D> operator()(const T* at) const {
    return load_runs<1>(D(), at, offsets);
  }

  std::array<int64_t, kLanes<D>> offsets;
};

// A window has a few rows in each of several slices: more short runs than the hardware follows.
template <class D>
struct ReadAndPrefetch {
  template <class T>
  HWY_INLINE hn::Vec<D> operator()(const T* at) const {
    constexpr int64_t kAhead = 32 * kCacheLine / sizeof(T);
    prefetch(at + kAhead);
    return load(D(), at);
  }
};

// Stores the (value, index) pairs of kVectors vectors of columns, from column `x` on.
template <class D, int kVectors, class T, class Read>
HWY_INLINE void reduce_columns(const Pooling<T>& p, const T* plane, const Window& window, int64_t x,
                               const Read& read, Real<T>* pairs) {
  const D d;
  const auto best = scan<D, kVectors>(p, plane, {window[0], window[1], {x, x + 1}}, read);
  for (int v = 0; v < kVectors; ++v) {
    const auto index = best[v].index + hn::Iota(typename Best<D>::I(), v * kLanes<D>);
    hn::StoreInterleaved2(best[v].value, hn::BitCast(d, index), d, pairs + 2 * (x + v * kLanes<D>));
  }
}

// A partial last vector overlaps the one before it.
template <class D, class T>
HWY_INLINE void reduce_row(const Pooling<T>& p, const T* plane, const Window& window,
                           Real<T>* pairs) {
  const int64_t width = p.x.size;
  int64_t x = 0;
  if (p.x.stride == 1 && width >= kLanes<D>) {
    const ReadAndPrefetch<D> read;
    for (; x + kVectorsAtOnce * kLanes<D> <= width; x += kVectorsAtOnce * kLanes<D>) {
      reduce_columns<D, kVectorsAtOnce>(p, plane, window, x, read, pairs);
    }
    for (; x < width; x += kLanes<D>) {
      reduce_columns<D, 1>(p, plane, window, std::min(x, width - kLanes<D>), read, pairs);
    }
  } else {
    const ReadSpaced<D> read(p.x.stride, width);
    for (; x < width; x += kLanes<D>) {
      reduce_columns<D, 1>(p, plane, window, std::min(x, std::max<int64_t>(width - kLanes<D>, 0)),
                           read, pairs);
    }
  }
}

// A lane per output. `steps` holds, for each vector of outputs, `widest` vectors of offsets.
template <class D, class T>
HWY_INLINE void reduce_along_rows(const Pooling<T>& p, const Real<T>* pairs, const int64_t* steps,
                                  Range outputs) {
  const D d;
  for (int64_t o = outputs.begin; o < outputs.end; o += kLanes<D>) {
    Best<D> best{hn::Zero(d), hn::Zero(typename Best<D>::I())};
    for (int64_t step = 0; step < p.x.widest; ++step, steps += kLanes<D>) {
      hn::Vec<D> value, index;
      load_pairs(d, pairs, steps, value, index);
      const Best<D> column{value, hn::BitCast(typename Best<D>::I(), index)};
      if (step == 0) {
        best = column;
      } else {
        best.merge(column);
      }
    }
    if (o + kLanes<D> <= outputs.end) {
      best.store_to(p.output + o, p.indices + o);
    } else {
      std::array<T, kLanes<D>> values;
      std::array<int64_t, kLanes<D>> indices;
      best.store_to(values.data(), indices.data());
      std::copy_n(values.data(), outputs.end - o, p.output + o);
      std::copy_n(indices.data(), outputs.end - o, p.indices + o);
    }
  }
}

template <class D, class T>
void pool_by_columns(const Pooling<T>& p, const Team& team, const Context& context) {
  // Enough output rows at a time to fill the second phase's vectors.
  const int64_t rows = p.planes() * p.z.outputs * p.y.outputs;
  const int64_t group = std::min(rows, p.x.outputs >= 8 * kLanes<D> ? 1 : kLanes<D>);
  const Pieces groups{rows * p.x.outputs, group * p.x.outputs};

  const Scratch<int64_t> steps(context, round_up(groups.step, kLanes<D>) * p.x.widest);
  for (int64_t lane = 0; lane < round_up(groups.step, kLanes<D>); ++lane) {
    const int64_t o = std::min(lane, groups.step - 1);
    const Range window = p.x.windows[o % p.x.outputs];
    // A narrower window repeats its last column.
    for (int64_t step = 0; step < p.x.widest; ++step) {
      steps[(lane / kLanes<D> * p.x.widest + step) * kLanes<D> + lane % kLanes<D>] =
          2 * (o / p.x.outputs * p.x.size + std::min(window.begin + step, window.end - 1));
    }
  }

  const int64_t pairs_per_group = group * p.x.size + kLanes<D>;
  const Scratch<Real<T>> pairs(context, std::min<int64_t>(team.size(), groups.count()),
                               2 * pairs_per_group);
  team.for_each(groups.count(), [&](int64_t task, int thread) HWY_ATTR {
    Real<T>* row = pairs.row(thread);
    p.for_each_window(groups[task], p.x.outputs,
                      [&](int64_t /*output*/, const T* plane, const Window& window) HWY_ATTR {
                        reduce_row<D>(p, plane, window, row);
                        row += 2 * p.x.size;
                      });
    reduce_along_rows<D>(p, pairs.row(thread), steps.data(), groups[task]);
  });
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
