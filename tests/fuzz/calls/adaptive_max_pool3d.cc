#include "voxops/adaptive_max_pool3d.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

void call_adaptive_max_pool3d(Trial& t) {
  const Dims shape = draw_volume(t), pooled{shape[0], shape[1], t.size(6), t.size(9), t.size(40)};
  const auto input = t.input(t.float_type(), shape);
  const auto output = t.output(input.dtype, pooled), indices = t.output(kInt64, pooled);
  t.call([&](const Context& c) { adaptive_max_pool3d(input, output, indices, c); });
}

void call_adaptive_max_pool3d_backward(Trial& t) {
  const bool in_place = t.draw().one_in(8);
  const Dims shape = draw_volume(t);
  const Dims pooled = in_place ? shape : Dims{shape[0], shape[1], t.size(6), t.size(9), t.size(40)};
  const auto indices = t.input(t.index_type(), pooled, below(times(shape[2], shape[3], shape[4])));
  const auto grad = t.input(t.float_type(), pooled);
  const auto to = in_place ? t.overwrite_last_input() : t.output(grad.dtype, shape, kAnyStrides);
  t.call([&](const Context& c) { adaptive_max_pool3d_backward(grad, indices, to, c); });
}

const EntryPoint kAdaptiveMaxPool3d("adaptive_max_pool3d", call_adaptive_max_pool3d);
const EntryPoint kAdaptiveMaxPool3dBackward("adaptive_max_pool3d_backward",
                                            call_adaptive_max_pool3d_backward);

}  // namespace
}  // namespace voxops::fuzz
