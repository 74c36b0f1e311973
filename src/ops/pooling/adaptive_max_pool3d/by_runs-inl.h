// All lanes on one window, for windows made of long runs of adjacent voxels.
#if defined(VOXOPS_ADAPTIVE_MAX_POOL3D_BY_RUNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_ADAPTIVE_MAX_POOL3D_BY_RUNS_INL_H
#undef VOXOPS_ADAPTIVE_MAX_POOL3D_BY_RUNS_INL_H
#else
#define VOXOPS_ADAPTIVE_MAX_POOL3D_BY_RUNS_INL_H
#endif

#include <algorithm>
#include <array>

#include "cpu/team.h"
#include "ops/pooling/adaptive_max_pool3d/best-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE {

// How many of a window's axes, from x outward, are contiguous in memory, and the shortest such run.
struct Runs {
  int axes = 0;
  int64_t shortest = 1;

  template <class T>
  explicit Runs(const Pooling<T>& p) {
    for (const Axis* axis : {&p.x, &p.y, &p.z}) {
      if (axis->size > 1 && axis->stride != shortest) return;
      ++axes;
      shortest *= ceil_div(axis->size, axis->outputs);
      if (axis->outputs > 1) return;
    }
  }
};

// Needs runs of at least one vector.
template <class D, class T>
HWY_INLINE Best<D> scan_runs(const Pooling<T>& p, const T* plane, Window window, int axes) {
  const D d;
  const auto iota = hn::Iota(typename Best<D>::I(), 0);
  int64_t length = 1;
  for (int axis = 3 - axes; axis < 3; ++axis) {
    length *= window[axis].size();
    window[axis].end = window[axis].begin + 1;
  }
  const auto [zs, ys, xs] = window;

  // Two accumulators, so that neither waits for its own last comparison.
  Best<D> even =
      Best<D>::before(Best<D>::all((zs.begin * p.y.size + ys.begin) * p.x.size + xs.begin));
  Best<D> odd = even;
  for (int64_t z = zs.begin; z < zs.end; ++z) {
    for (int64_t y = ys.begin; y < ys.end; ++y) {
      const T* run = plane + z * p.z.stride + y * p.y.stride + xs.begin;
      const int64_t first = (z * p.y.size + y) * p.x.size + xs.begin;
      auto index = iota + Best<D>::all(first);
      int64_t i = 0;
      for (; i + 2 * kLanes<D> <= length; i += 2 * kLanes<D>) {
        even.take_later({load(d, run + i), index});
        odd.take_later({load(d, run + i + kLanes<D>), index + Best<D>::all(kLanes<D>)});
        index = index + Best<D>::all(2 * kLanes<D>);
      }
      for (; i < length; i += kLanes<D>) {
        const int64_t at = std::min(i, length - kLanes<D>);
        even.take_later({load(d, run + at), iota + Best<D>::all(first + at)});
      }
    }
  }
  even.merge(odd);
  return even;
}

template <class D, class T>
void pool_by_runs(const Pooling<T>& p, Runs runs, const Team& team) {
  team.for_ranges(p.planes() * p.outputs_per_plane(), [&](Range outputs, int /*thread*/) HWY_ATTR {
    p.for_each_window(outputs, 1, [&](int64_t o, const T* plane, const Window& window) HWY_ATTR {
      scan_runs<D>(p, plane, window, runs.axes).reduce().store_to(p.output + o, p.indices + o);
    });
  });
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
