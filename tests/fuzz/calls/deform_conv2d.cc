#include "voxops/deform_conv2d.h"

#include "deformable_arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_deformable_columns(Trial& t) {
  const Dims image{t.size(2), t.size(20), t.size(30), t.size(3), t.size(70)};
  const Dims taps{image[0], t.size(3000), image[3]}, result{taps[0], taps[1], taps[2], image[4]};
  const auto input = t.input(t.float_type(), image);
  const Samples s(t, input, {taps[0], taps[1], taps[2], 2}, taps, {-2, 9}, kBackward);
  if (!kBackward) {
    const auto to = t.output(input.dtype, result);
    return t.call(
        [&](const Context& c) { deformable_columns(input, s.locations, s.weights, to, c); });
  }
  const auto grad = t.input(input.dtype, result);
  t.call([&](const Context& c) {
    deformable_columns_backward(grad, input, s.locations, s.weights, s.grad_rows, s.grad_locations,
                                s.grad_weights, c);
  });
}

const EntryPoint kColumns("deformable_columns", call_deformable_columns<false>);
const EntryPoint kColumnsBackward("deformable_columns_backward", call_deformable_columns<true>);

}  // namespace
}  // namespace voxops::fuzz
