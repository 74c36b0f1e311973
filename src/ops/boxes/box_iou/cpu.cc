// Most pairs are far apart. A task takes one box, bounds its overlap with every other cheaply, and
// clips only the pairs whose bound is above zero.
#include <algorithm>
#include <span>

#include "cpu/isa.h"
#include "ops/boxes/box_iou/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/boxes/box_iou/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/boxes/prisms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::box_iou::HWY_NAMESPACE {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

constexpr int64_t kPairsAtOnce = kLanes<Doubles>;

template <class T>
void compare_pairs(const Prisms& a, const Prisms& b, OverlapMeasure measure, T* result,
                   const Context& context) {
  const Pieces pieces{a.count(), kPairsAtOnce};
  Team(context, 32 * a.count())
      .for_each(pieces.count(), [&](int64_t piece, int /*thread*/) HWY_ATTR {
        const auto [first, end] = pieces[piece];
        const auto values =
            lanes_of(Overlap<Doubles>(a.from(first), b.from(first)).measure(measure));
        for (int64_t i = first; i < end; ++i) {
          store_one(static_cast<Real<T>>(values[i - first]), result + i);
        }
      });
}

template <class T>
void compare_all(const Prisms& a, const Prisms& b, OverlapMeasure measure, T* result,
                 const Context& context) {
  Team(context, a.count() * b.count())
      .for_each(a.count(), [&](int64_t index, int /*thread*/) HWY_ATTR {
        const PrismLanes own = a.broadcast(index);
        T* row = result + index * b.count();
        std::fill_n(as_raw(row), b.count(), 0);
        for_each_near(own, b,
                      [&](const PrismLanes& near, std::span<const int64_t> columns) HWY_ATTR {
                        const auto values = lanes_of(Overlap<Doubles>(own, near).measure(measure));
                        for (size_t i = 0; i < columns.size(); ++i) {
                          store_one(static_cast<Real<T>>(values[i]), row + columns[i]);
                        }
                      });
      });
}

void compare(const Comparison& job, const Context& context) {
  const Prisms a(job.a, job.origin, context), b(job.b, job.origin, context);
  with_float_type(job.result.dtype(), [&]<class T>(T) {
    (job.aligned ? compare_pairs<T> : compare_all<T>)(a, b, job.measure,
                                                      static_cast<T*>(job.result.data()), context);
  });
}

}  // namespace
}  // namespace voxops::ops::boxes::box_iou::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::boxes::box_iou {

void compare_on_cpu(const Comparison& job, const Context& context) {
  VOXOPS_DISPATCH(compare)(job, context);
}

}  // namespace voxops::ops::boxes::box_iou
#endif
