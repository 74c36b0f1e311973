#include "voxops/roipoint_pool3d.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

void call_roipoint_pool3d(Trial& t) {
  const Scene s(t, 7, Reads::kSome);
  const BoxOrigin origin = t.option(BoxOrigin::kCenter);
  const int64_t slots = t.size(100), channels = t.size(40);
  const auto features = t.input(s.dtype, {s.batches, s.count, channels}, {}, Reads::kSome);
  const auto pooled = t.output(s.dtype, {s.batches, s.asked, slots, plus_three(channels)});
  const auto counts = t.output(kInt64, {s.batches, s.asked});
  const auto indices = t.output(kInt64, {s.batches, s.asked, slots});
  t.call([&](const Context& c) {
    roipoint_pool3d(s.points, features, s.others, origin, pooled, counts, indices, c);
  });
}

void call_roipoint_pool3d_backward(Trial& t) {
  const Dims slots{t.size(3), t.size(100), t.size(100)};
  const int64_t points = t.size(20000), channels = t.size(70);
  const DType dtype = t.float_type();
  const auto grad = t.input(dtype, {slots[0], slots[1], slots[2], plus_three(channels)});
  const auto indices = t.input(t.index_type(), slots, {-1.5, static_cast<double>(points)});
  const auto for_points =
      t.optional_output(t.type_beside(dtype), {slots[0], points, 3}, kAnyStrides);
  const auto for_features = t.optional_output(dtype, {slots[0], points, channels}, kAnyStrides);
  t.call([&](const Context& c) {
    roipoint_pool3d_backward(grad, indices, for_points, for_features, c);
  });
}

const EntryPoint kRoipointPool3d("roipoint_pool3d", call_roipoint_pool3d);
const EntryPoint kRoipointPool3dBackward("roipoint_pool3d_backward", call_roipoint_pool3d_backward);

}  // namespace
}  // namespace voxops::fuzz
