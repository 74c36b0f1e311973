#include "voxops/deformable_attention.h"

#include "deformable_arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kBackward>
void call_deformable_attention(Trial& t) {
  const Dims terms{t.size(2), t.size(300), t.size(3), t.size(3), t.size(9)};
  const Dims result{terms[0], terms[1], terms[2], t.size(70)};
  const Maps maps(t, {terms[3], 2}, {terms[3]});
  const auto value = t.input(t.float_type(), {terms[0], maps.rows, terms[2], result[3]});
  const Samples s(t, value, {terms[0], terms[1], terms[2], terms[3], terms[4], 2}, terms, kOnAndOff,
                  kBackward);
  const auto mode = t.option(AttentionMode::kDiscrete);
  if (!kBackward) {
    const auto to = t.output(value.dtype, result);
    return t.call([&](const Context& c) {
      deformable_attention(value, maps.shapes, maps.starts, s.locations, s.weights, mode, to, c);
    });
  }
  const auto grad = t.input(value.dtype, result);
  t.call([&](const Context& c) {
    deformable_attention_backward(grad, value, maps.shapes, maps.starts, s.locations, s.weights,
                                  mode, s.grad_rows, s.grad_locations, s.grad_weights, c);
  });
}

const EntryPoint kAttention("deformable_attention", call_deformable_attention<false>);
const EntryPoint kAttentionBackward("deformable_attention_backward",
                                    call_deformable_attention<true>);

}  // namespace
}  // namespace voxops::fuzz
