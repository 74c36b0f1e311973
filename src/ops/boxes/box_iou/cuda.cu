// A warp tests pairs by their bounding rectangles, and clips those that are left, 32 at a time. For
// the gradient of all pairs it takes one box, and adds in a fixed order.
#include <algorithm>

#include "base/divisor.h"
#include "base/scratch.h"
#include "cuda/compaction.h"
#include "cuda/copy.h"
#include "cuda/launch.h"
#include "geometry/boxes/cuda_prisms.h"
#include "geometry/boxes/overlap_gradient-inl.h"
#include "ops/boxes/box_iou/kernels.h"

namespace voxops::ops::boxes::box_iou {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

// Enough to leave a full warp of pairs to clip, if one in a hundred is near.
constexpr int64_t kMostPairsPerWarp = 4096;

struct Boxes {
  Prism<double>* prisms;
  Rectangle* bounds;
};

// Writes a's boxes, then b's.
__global__ void read_prisms(const __grid_constant__ ConstTable a,
                            const __grid_constant__ ConstTable b, std::optional<BoxOrigin> origin,
                            Boxes to) {
  for_each_item(a.rows() + b.rows(), [&](int64_t i) {
    const bool of_a = i < a.rows();
    const Prism<double> prism = read_prism(of_a ? a : b, of_a ? i : i - a.rows(), origin);
    to.prisms[i] = prism;
    to.bounds[i] = Rectangle::around(prism);
  });
}

// Calls `use(a, b)`.
template <class Job, class Use>
void with_boxes(const Job& job, const Context& context, const Use& use) {
  const int64_t count = job.a.rows() + job.b.rows();
  const Scratch<Prism<double>> prisms(context, count);
  const Scratch<Rectangle> bounds(context, count);
  const Boxes a{prisms.data(), bounds.data()};
  launch(context, read_prisms, blocks_for(count), job.a, job.b, job.origin, a);
  use(a, Boxes{a.prisms + job.a.rows(), a.bounds + job.a.rows()});
}

__device__ void write_rounded(const Row<void>& row, DType dtype, int64_t column, double value) {
  if (dtype == DType::kFloat64) return row.write(column, value);
  row.write(column, static_cast<float>(value));
}

// Each warp takes `per_warp` adjacent pairs. The result starts as zeros.
__global__ void measure_pairs(const __grid_constant__ Comparison job, Boxes a, Boxes b,
                              Divisor columns, int per_warp, int64_t tasks) {
  for_each_task(tasks, [&](int64_t task) {
    const int64_t first = (task * kWarpsPerBlock + warp_in_block()) * per_warp;
    const int64_t left = job.result.rows() * columns.value() - first;
    const auto boxes_of = [&](int i) {
      const int64_t row = (first + i) / columns;
      return std::array{row, job.aligned ? row : (first + i) % columns};
    };
    for_each_passing(
        static_cast<int>(hn::Min<int64_t>(left, per_warp)),
        [&](int i) {
          const auto [of_a, of_b] = boxes_of(i);
          return meet(a.bounds[of_a], b.bounds[of_b]);
        },
        [&](int i) {
          const auto [of_a, of_b] = boxes_of(i);
          const Prism<double> own = a.prisms[of_a], other = b.prisms[of_b];
          const PrismOverlap overlap(own, other);
          if (overlap.area_bound() > 0) {
            write_rounded(Row(job.result, 0, of_a), job.result.dtype(), job.aligned ? 0 : of_b,
                          overlap.measure(job.measure));
          }
        });
  });
}

// Adds the term whose weight is at (box, column).
__device__ void add_term(const Gradient& job, const Prism<double>& own, const Prism<double>& other,
                         int64_t box, int64_t column, BoxGradient<double>& sum) {
  const OverlapGradient<hn::ScalableTag<double>> overlap(own, other);
  if (overlap.area_bound() == 0) return;
  const auto term = overlap.weighted(job.of, Row(job.weights, 0, box).read_as_double(column));
  for (int i = 0; i < kBoxColumns; ++i) sum[i] += term[i];
}

__device__ void write_gradient(const Gradient& job, int64_t box, const BoxGradient<double>& sum) {
  const Row row(job.boxes, 0, box);
  job.of.for_each_column(sum, job.boxes.columns(), [&](int64_t column, double value) {
    write_rounded(row, job.boxes.dtype(), column, value);
  });
}

__global__ void differentiate_pairs(const __grid_constant__ Gradient job, Boxes own, Boxes others) {
  for_each_item(job.boxes.rows(), [&](int64_t box) {
    BoxGradient<double> sum{};
    if (meet(own.bounds[box], others.bounds[box])) {
      add_term(job, own.prisms[box], others.prisms[box], box, 0, sum);
    }
    write_gradient(job, box, sum);
  });
}

// A group is a whole warp, so it can vote and shuffle.
__global__ void differentiate_all(const __grid_constant__ Gradient job, Boxes own, Boxes others,
                                  LaneGroups warps) {
  warps.for_each(job.boxes.rows(), [&](int64_t box) {
    const Rectangle bounds = own.bounds[box];
    BoxGradient<double> sum{};
    for_each_passing(
        job.weights.columns(), [&](int64_t other) { return meet(bounds, others.bounds[other]); },
        [&](int64_t other) {
          add_term(job, own.prisms[box], others.prisms[other], box, other, sum);
        });
    for (double& value : sum) value = warps.sum(value);
    if (warps.lane() == 0) write_gradient(job, box, sum);
  });
}

}  // namespace

void compare_on_cuda(const Comparison& job, const Context& context) {
  const int64_t pairs = job.result.elements();
  const int64_t per_warp =
      std::min(ceil_div(blocks_for(pairs), kBlocksToFill) * kWarp, kMostPairsPerWarp);
  const int64_t tasks = ceil_div(pairs, per_warp * kWarpsPerBlock);
  fill_zeros(job.result, context);
  with_boxes(job, context, [&](Boxes a, Boxes b) {
    launch(context, measure_pairs, tasks, job, a, b, Divisor(job.result.columns()),
           static_cast<int>(per_warp), tasks);
  });
}

void differentiate_on_cuda(const Gradients& job, const Context& context) {
  const LaneGroups warps(kWarp);
  const auto run = [&](const Gradient& gradient, Boxes own, Boxes others) {
    const int64_t boxes = gradient.boxes.rows();
    if (job.aligned) {
      return launch(context, differentiate_pairs, blocks_for(boxes), gradient, own, others);
    }
    launch(context, differentiate_all, warps.tasks(boxes), gradient, own, others, warps);
  };
  with_boxes(job, context, [&](Boxes a, Boxes b) {
    if (job.of_a) run(*job.of_a, a, b);
    if (job.of_b) run(*job.of_b, b, a);
  });
}

}  // namespace voxops::ops::boxes::box_iou
