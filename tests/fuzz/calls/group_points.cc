#include "voxops/group_points.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_group_points(Trial& t) {
  const Dims shape{t.size(3), t.size(90), t.size(5000)}, grouped{shape[0], shape[1], t.size(9000)};
  const auto indices = t.input(t.index_type(), {shape[0], grouped[2]}, below(shape[2]));
  const auto from = t.input(t.float_type(), kBackward ? grouped : shape, {}, Reads::kSome);
  const auto to = t.output(from.dtype, kBackward ? shape : grouped, kAnyStrides);
  const auto group = kBackward ? group_points_backward : group_points;
  t.call([&](const Context& c) { group(from, indices, to, c); });
}

template <bool kBackward>
void call_interpolate_points(Trial& t) {
  const Dims shape{t.size(3), t.size(90), t.size(3000)}, terms{shape[0], t.size(5000), t.size(20)};
  const Dims blended{shape[0], shape[1], terms[1]};
  const DType dtype = t.float_type();
  const auto features = t.input(dtype, shape, {}, Reads::kSome);
  const auto indices = t.input(t.index_type(), terms, below(shape[2]));
  const auto weights = t.input(dtype, terms);
  if (!kBackward) {
    const auto to = t.output(dtype, blended, kAnyStrides);
    return t.call([&](const Context& c) { interpolate_points(features, indices, weights, to, c); });
  }
  const auto grad = t.input(dtype, blended);
  const auto grad_features = t.optional_output(dtype, shape, kAnyStrides);
  const auto grad_weights = t.optional_output(dtype, terms, kContiguous);
  t.call([&](const Context& c) {
    interpolate_points_backward(grad, features, indices, weights, grad_features, grad_weights, c);
  });
}

const EntryPoint kGroupPoints("group_points", call_group_points<false>);
const EntryPoint kGroupPointsBackward("group_points_backward", call_group_points<true>);
const EntryPoint kInterpolatePoints("interpolate_points", call_interpolate_points<false>);
const EntryPoint kInterpolatePointsBackward("interpolate_points_backward",
                                            call_interpolate_points<true>);

}  // namespace
}  // namespace voxops::fuzz
