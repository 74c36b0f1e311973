// The forward pass: chooses what a vector's lanes stand for.
#include "ops/pooling/adaptive_max_pool3d/kernels.h"

#include <limits>

#include "cpu/isa.h"
#include "cpu/team.h"
#include "ops/pooling/adaptive_max_pool3d/windows.h"
#include "tensor/table.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/adaptive_max_pool3d/cpu.cc"
#include <hwy/foreach_target.h>

#include "ops/pooling/adaptive_max_pool3d/by_channels-inl.h"
#include "ops/pooling/adaptive_max_pool3d/by_columns-inl.h"
#include "ops/pooling/adaptive_max_pool3d/by_runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE {
namespace {

// A single float64 lane, whose index is wide enough for a plane of any size.
using OneWideLane = hn::CappedTag<double, 1>;

struct ReadWidened {
  template <class T>
  HWY_INLINE hn::Vec<OneWideLane> operator()(const T* at) const {
    return hn::Set(OneWideLane(), hn::GetLane(load(hn::CappedTag<Real<T>, 1>(), at)));
  }
};

template <class T>
void pool_scalar(const Pooling<T>& p, const Team& team) {
  team.for_ranges(p.planes() * p.outputs_per_plane(), [&](Range outputs, int /*thread*/) HWY_ATTR {
    p.for_each_window(outputs, 1, [&](int64_t o, const T* plane, const Window& window) HWY_ATTR {
      const auto best = scan<OneWideLane, 1>(p, plane, window, ReadWidened())[0];
      const hn::CappedTag<Real<T>, 1> one;
      store(hn::Set(one, static_cast<Real<T>>(hn::GetLane(best.value))), one, p.output + o);
      p.indices[o] = hn::GetLane(best.index);
    });
  });
}

template <class T>
void pool_as(const Pooling<T>& p, const Team& team, const Context& context) {
  using D = hn::ScalableTag<Real<T>>;
  using Quad = hn::CappedTag<Real<T>, 4>;
  if (p.z.size * p.y.size * p.x.size > std::numeric_limits<int32_t>::max()) {
    return pool_scalar(p, team);
  }
  const Runs runs(p);
  if (runs.shortest >= kVectorsAtOnce * kLanes<D>) return pool_by_runs<D>(p, runs, team);
  if (p.channel_stride == 1) {
    if (p.channels >= kVectorsAtOnce * kLanes<D>) {
      return pool_by_channels<D, kVectorsAtOnce>(p, team);
    }
    if (p.channels >= kLanes<D>) return pool_by_channels<D, 1>(p, team);
    if (p.channels >= kLanes<Quad>) return pool_by_channels<Quad, 1>(p, team);
  }
  if (p.x.widest > kMaxColumnsPerWindow) return pool_scalar(p, team);
  if (p.x.size < kLanes<D>) {  // rows would not fill a vector
    if (runs.shortest >= 2 * kLanes<Quad>) return pool_by_runs<Quad>(p, runs, team);
    return pool_by_columns<Quad>(p, team, context);
  }
  pool_by_columns<D>(p, team, context);
}

void pool(const ConstView& input, const View& output, const View& indices, const Context& context) {
  const Team team(context, ConstTable(input, 1).elements() + Table(output, 1).elements());
  with_float_type(input.dtype, [&]<class T>(T) {
    pool_as(Pooling<T>(input, output, indices, context), team, context);
  });
}

}  // namespace
}  // namespace voxops::ops::pooling::adaptive_max_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::pooling::adaptive_max_pool3d {

void pool_on_cpu(const ConstView& input, const View& output, const View& indices,
                 const Context& context) {
  VOXOPS_DISPATCH(pool)(input, output, indices, context);
}

}  // namespace voxops::ops::pooling::adaptive_max_pool3d
#endif
