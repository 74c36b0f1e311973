#include "voxops/grid_sample3d.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_grid_sample3d(Trial& t) {
  const Sampling sampling{t.option(Interpolation::kCubic), t.option(Padding::kReflection),
                          t.draw().one_in(2)};
  const Dims shape = draw_volume(t), samples{shape[0], t.size(6), t.size(9), t.size(300), 3};
  const Dims sampled{shape[0], shape[1], samples[1], samples[2], samples[3]};
  const DType dtype = t.float_type(), grid_type = t.type_beside(dtype);
  const double reach = t.draw().among({1.0, 1.25, 4.0});
  const auto input = t.input(dtype, shape, {}, Reads::kSome);
  const auto grid = t.input(grid_type, samples, {-reach, reach});
  if (!kBackward) {
    const auto output = t.output(dtype, sampled, kAnyStrides);
    return t.call([&](const Context& c) { grid_sample3d(input, grid, sampling, output, c); });
  }
  const auto grad = t.input(dtype, sampled);
  const auto grad_input = t.optional_output(dtype, shape, kAnyStrides);
  const auto grad_grid = t.optional_output(grid_type, samples, kAnyStrides);
  t.call([&](const Context& c) {
    grid_sample3d_backward(grad, input, grid, sampling, grad_input, grad_grid, c);
  });
}

const EntryPoint kGridSample3d("grid_sample3d", call_grid_sample3d<false>);
const EntryPoint kGridSample3dBackward("grid_sample3d_backward", call_grid_sample3d<true>);

}  // namespace
}  // namespace voxops::fuzz
