// A thread takes a pair. For the gradient of all pairs, a warp takes a box, and adds in a fixed
// order.
#include "base/scratch.h"
#include "cuda/launch.h"
#include "geometry/boxes/cuda_prisms.h"
#include "geometry/boxes/overlap_gradient-inl.h"
#include "ops/boxes/box_iou/kernels.h"

namespace voxops::ops::boxes::box_iou {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

// Writes a's prisms, then b's.
__global__ void read_prisms(const __grid_constant__ ConstTable a,
                            const __grid_constant__ ConstTable b, std::optional<BoxOrigin> origin,
                            Prism<double>* prisms) {
  for_each_item(a.rows() + b.rows(), [&](int64_t i) {
    prisms[i] = i < a.rows() ? read_prism(a, i, origin) : read_prism(b, i - a.rows(), origin);
  });
}

Scratch<Prism<double>> make_prisms(const ConstTable& a, const ConstTable& b,
                                   std::optional<BoxOrigin> origin, const Context& context) {
  const int64_t boxes = a.rows() + b.rows();
  Scratch<Prism<double>> prisms(context, boxes);
  launch(context, read_prisms, blocks_for(boxes), a, b, origin, prisms.data());
  return prisms;
}

template <class R>
__global__ void measure_pairs(const __grid_constant__ Comparison job, const Prism<double>* prisms) {
  for_each_item(job.result.rows() * job.result.columns(), [&](int64_t pair) {
    const int64_t row = pair / job.result.columns(), column = pair % job.result.columns();
    const Prism<double> a = prisms[row], b = prisms[job.a.rows() + (job.aligned ? row : column)];
    const PrismOverlap overlap(a, b);
    Row(job.result, 0, row)
        .write(column, static_cast<R>(overlap.area_bound() > 0 ? overlap.measure(job.measure) : 0));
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
    if (job.boxes.dtype() == DType::kFloat64) return row.write(column, value);
    row.write(column, static_cast<float>(value));
  });
}

__global__ void differentiate_pairs(const __grid_constant__ Gradient job, const Prism<double>* own,
                                    const Prism<double>* others) {
  for_each_item(job.boxes.rows(), [&](int64_t box) {
    BoxGradient<double> sum{};
    add_term(job, own[box], others[box], box, 0, sum);
    write_gradient(job, box, sum);
  });
}

// A group is a whole warp, so it can shuffle.
__global__ void differentiate_all(const __grid_constant__ Gradient job, const Prism<double>* own,
                                  const Prism<double>* others, LaneGroups warps) {
  warps.for_each(job.boxes.rows(), [&](int64_t box) {
    const Prism<double> prism = own[box];
    BoxGradient<double> sum{};
    for (int64_t other = warps.lane(); other < job.weights.columns(); other += kWarp) {
      add_term(job, prism, others[other], box, other, sum);
    }
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      for (double& value : sum) value += __shfl_xor_sync(kWholeWarp, value, distance);
    }
    if (warps.lane() == 0) write_gradient(job, box, sum);
  });
}

}  // namespace

void compare_on_cuda(const Comparison& job, const Context& context) {
  const auto prisms = make_prisms(job.a, job.b, job.origin, context);
  with_real_type(job.result.dtype(), [&]<class R>(R) {
    launch(context, measure_pairs<R>, blocks_for(job.result.elements()), job, prisms.data());
  });
}

void differentiate_on_cuda(const Gradients& job, const Context& context) {
  const auto prisms = make_prisms(job.a, job.b, job.origin, context);
  const LaneGroups warps(kWarp);
  const auto run = [&](const Gradient& gradient, const Prism<double>* own,
                       const Prism<double>* others) {
    const int64_t boxes = gradient.boxes.rows();
    if (job.aligned) {
      return launch(context, differentiate_pairs, blocks_for(boxes), gradient, own, others);
    }
    launch(context, differentiate_all, warps.tasks(boxes), gradient, own, others, warps);
  };
  const Prism<double>* a = prisms.data();
  const Prism<double>* b = a + job.a.rows();
  if (job.of_a) run(*job.of_a, a, b);
  if (job.of_b) run(*job.of_b, b, a);
}

}  // namespace voxops::ops::boxes::box_iou
