// A thread takes a pair.
#include "base/scratch.h"
#include "cuda/launch.h"
#include "geometry/boxes/cuda_prisms.h"
#include "ops/boxes/box_iou/kernels.h"

namespace voxops::ops::boxes::box_iou {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

// Writes a's prisms, then b's.
__global__ void make_prisms(const __grid_constant__ Comparison job, Prism<double>* prisms) {
  for_each_item(job.a.rows() + job.b.rows(), [&](int64_t i) {
    prisms[i] = i < job.a.rows() ? read_prism(job.a, i, job.origin)
                                 : read_prism(job.b, i - job.a.rows(), job.origin);
  });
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

}  // namespace

void compare_on_cuda(const Comparison& job, const Context& context) {
  const int64_t boxes = job.a.rows() + job.b.rows();
  const Scratch<Prism<double>> prisms(context, boxes);
  launch(context, make_prisms, blocks_for(boxes), job, prisms.data());
  with_real_type(job.result.dtype(), [&]<class R>(R) {
    launch(context, measure_pairs<R>, blocks_for(job.result.elements()), job, prisms.data());
  });
}

}  // namespace voxops::ops::boxes::box_iou
