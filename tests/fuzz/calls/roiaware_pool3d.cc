#include "voxops/roiaware_pool3d.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_roiaware_pool3d(Trial& t) {
  const int64_t count = t.size(5000);
  const Dims pooled{t.size(40), t.size(6), t.size(5), t.size(4), t.size(400)};
  const DType dtype = t.float_type();
  const auto points = t.input(t.type_beside(dtype), {count, 3}, kPlaces);
  const auto features = t.input(dtype, {count, pooled[4]});
  const auto boxes = t.input(t.type_beside(dtype), {pooled[0], 7}, kPlaces);
  const RoiPooling pooling{t.errs_one_in(16) ? t.option(Reduction::kMin)
                                             : t.draw().among({Reduction::kMax, Reduction::kMean}),
                           t.count(40), t.option(BoxOrigin::kCenter)};
  if (!kBackward) {
    const auto output = t.output(dtype, pooled, kAnyStrides);
    return t.call(
        [&](const Context& c) { roiaware_pool3d(points, features, boxes, pooling, output, c); });
  }
  const auto grad = t.input(dtype, pooled);
  const auto result = t.output(dtype, {count, pooled[4]}, kAnyStrides);
  t.call([&](const Context& c) {
    roiaware_pool3d_backward(grad, points, features, boxes, pooling, result, c);
  });
}

const EntryPoint kRoiawarePool3D("roiaware_pool3d", call_roiaware_pool3d<false>);
const EntryPoint kRoiawarePool3DBackward("roiaware_pool3d_backward", call_roiaware_pool3d<true>);

}  // namespace
}  // namespace voxops::fuzz
