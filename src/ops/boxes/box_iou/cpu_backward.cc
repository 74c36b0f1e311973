// A task owns one box's gradient, and adds the terms of the other boxes in their order.
#include <array>
#include <numeric>
#include <span>

#include "cpu/isa.h"
#include "ops/boxes/box_iou/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/boxes/box_iou/cpu_backward.cc"
#include <hwy/foreach_target.h>

#include "geometry/boxes/overlap_gradient-inl.h"
#include "geometry/boxes/prisms-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::boxes::box_iou::HWY_NAMESPACE {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

// The gradient of each lane's pair.
using Terms = BoxGradient<DoubleLanes>;

// Lane i's weight is row `rows[i]` of the first column of `weights`.
HWY_NOINLINE Terms terms_of(const Derivative& of, const PrismLanes& own, const PrismLanes& other,
                            const ConstMatrix& weights, std::span<const int64_t> rows) {
  DoubleLanes lanes{};
  with_float_type(weights.dtype, [&]<class T>(T) HWY_ATTR {
    for (size_t i = 0; i < rows.size(); ++i) {
      lanes[i] = hn::GetLane(load(hn::CappedTag<Real<T>, 1>(), static_cast<const T*>(weights.data) +
                                                                   rows[i] * weights.row_stride));
    }
  });
  const auto gradient =
      OverlapGradient<Doubles>(own, other).weighted(of, hn::LoadU(Doubles(), lanes.data()));
  Terms terms;
  for (int column = 0; column < kBoxColumns; ++column) terms[column] = lanes_of(gradient[column]);
  return terms;
}

void add_lane(const Terms& terms, size_t lane, BoxGradient<double>& sum) {
  for (int column = 0; column < kBoxColumns; ++column) sum[column] += terms[column][lane];
}

void write_gradient(const Gradient& job, int64_t box, const BoxGradient<double>& gradient) {
  const int64_t columns = job.boxes.columns();
  with_float_type(job.boxes.dtype(), [&]<class T>(T) HWY_ATTR {
    T* row = static_cast<T*>(job.boxes.data()) + box * columns;
    job.of.for_each_column(gradient, columns, [row](int64_t column, double value) HWY_ATTR {
      store_one(static_cast<Real<T>>(value), row + column);
    });
  });
}

void differentiate_pairs(const Gradient& job, const Prisms& own, const Prisms& others,
                         const Context& context) {
  const Pieces pieces{own.count(), kLanes<Doubles>};
  Team(context, 64 * own.count())
      .for_each(pieces.count(), [&](int64_t piece, int /*thread*/) HWY_ATTR {
        const auto [first, end] = pieces[piece];
        std::array<int64_t, kLanes<Doubles>> rows;
        std::iota(rows.begin(), rows.end(), first);
        const Terms terms = terms_of(job.of, own.from(first), others.from(first),
                                     job.weights.at(0, 0), std::span(rows).first(end - first));
        for (int64_t box = first; box < end; ++box) {
          BoxGradient<double> gradient{};
          add_lane(terms, box - first, gradient);
          write_gradient(job, box, gradient);
        }
      });
}

void differentiate_all(const Gradient& job, const Prisms& own, const Prisms& others,
                       const Context& context) {
  Team(context, own.count() * others.count())
      .for_each(own.count(), [&](int64_t box, int /*thread*/) HWY_ATTR {
        const PrismLanes lanes = own.broadcast(box);
        const ConstMatrix weights = job.weights.at(0, box).transposed();
        BoxGradient<double> sum{};
        for_each_near(lanes, others,
                      [&](const PrismLanes& near, std::span<const int64_t> rows) HWY_ATTR {
                        const Terms terms = terms_of(job.of, lanes, near, weights, rows);
                        for (size_t lane = 0; lane < rows.size(); ++lane) {
                          add_lane(terms, lane, sum);
                        }
                      });
        write_gradient(job, box, sum);
      });
}

void differentiate(const Gradients& job, const Context& context) {
  const Prisms a(job.a, job.origin, context), b(job.b, job.origin, context);
  const auto run = job.aligned ? differentiate_pairs : differentiate_all;
  if (job.of_a) run(*job.of_a, a, b, context);
  if (job.of_b) run(*job.of_b, b, a, context);
}

}  // namespace
}  // namespace voxops::ops::boxes::box_iou::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::boxes::box_iou {

void differentiate_on_cpu(const Gradients& job, const Context& context) {
  VOXOPS_DISPATCH(differentiate)(job, context);
}

}  // namespace voxops::ops::boxes::box_iou
#endif
