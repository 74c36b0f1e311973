#include "voxops/box_iou.h"

#include <type_traits>

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

struct BoxPairs {
  BoxPairs(Trial& t, bool from_above)
      : aligned(t.draw().one_in(3)),
        rows(t.size(aligned ? 30000 : 1200)),
        columns(aligned ? rows : t.size(1200)),
        dtype(t.float_type()),
        a(draw_boxes(t, t.type_beside(dtype), rows, from_above)),
        b(draw_boxes(t, t.type_beside(dtype), columns, from_above)) {}

  DType result_type() const { return is_half(a.dtype) ? b.dtype : a.dtype; }
  Dims result_shape() const { return aligned ? Dims{rows} : Dims{rows, columns}; }

  bool aligned;
  int64_t rows;
  int64_t columns;
  DType dtype;
  ConstView a;
  ConstView b;
};

// kLast is the last value of the function's option.
template <auto kFunction, auto kLast>
void call_box_iou(Trial& t) {
  const BoxPairs pairs(t, std::is_same_v<decltype(kLast), OverlapMeasure>);
  const auto result = t.output(pairs.result_type(), pairs.result_shape());
  const auto option = t.option(kLast);
  t.call([&](const Context& c) { kFunction(pairs.a, pairs.b, option, result, c); });
}

template <auto kFunction, auto kLast>
void call_box_iou_backward(Trial& t) {
  const BoxPairs pairs(t, std::is_same_v<decltype(kLast), OverlapMeasure>);
  const auto grad = t.input(pairs.result_type(), pairs.result_shape());
  const auto grad_a = t.optional_output(pairs.a.dtype, pairs.a.shape, kContiguous);
  const auto grad_b = t.optional_output(pairs.b.dtype, pairs.b.shape, kContiguous);
  const auto option = t.option(kLast);
  t.call([&](const Context& c) { kFunction(grad, pairs.a, pairs.b, option, grad_a, grad_b, c); });
}

const EntryPoint kBoxIou3d("box_iou3d", call_box_iou<box_iou3d, BoxOrigin::kCenter>);
const EntryPoint kBoxIou3dBackward("box_iou3d_backward",
                                   call_box_iou_backward<box_iou3d_backward, BoxOrigin::kCenter>);
const EntryPoint kBoxIouBev("box_iou_bev", call_box_iou<box_iou_bev, OverlapMeasure::kShared>);
const EntryPoint kBoxIouBevBackward(
    "box_iou_bev_backward", call_box_iou_backward<box_iou_bev_backward, OverlapMeasure::kShared>);

}  // namespace
}  // namespace voxops::fuzz
