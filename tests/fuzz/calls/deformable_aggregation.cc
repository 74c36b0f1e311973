#include "voxops/deformable_aggregation.h"

#include "deformable_arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_deformable_aggregation(Trial& t) {
  const Dims terms{t.size(2), t.size(200), t.size(5), t.size(3), t.size(3), t.size(4)};
  const Dims result{terms[0], terms[1], times(terms[5], t.size(40))};
  const Maps maps(t, {terms[3], terms[4], 2}, {terms[3], terms[4]});
  const auto features = t.input(t.float_type(), {terms[0], maps.rows, result[2]});
  const Samples s(t, features, {terms[0], terms[1], terms[2], terms[3], 2}, terms, kOnAndOff,
                  kBackward);
  if (!kBackward) {
    const auto to = t.output(features.dtype, result);
    return t.call([&](const Context& c) {
      deformable_aggregation(features, maps.shapes, maps.starts, s.locations, s.weights, to, c);
    });
  }
  const auto grad = t.input(features.dtype, result);
  t.call([&](const Context& c) {
    deformable_aggregation_backward(grad, features, maps.shapes, maps.starts, s.locations,
                                    s.weights, s.grad_rows, s.grad_locations, s.grad_weights, c);
  });
}

const EntryPoint kAggregation("deformable_aggregation", call_deformable_aggregation<false>);
const EntryPoint kAggregationBackward("deformable_aggregation_backward",
                                      call_deformable_aggregation<true>);

}  // namespace
}  // namespace voxops::fuzz
