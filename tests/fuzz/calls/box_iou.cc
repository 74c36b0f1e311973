#include "voxops/box_iou.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kFromAbove>
void call_box_iou(Trial& t) {
  const bool aligned = t.draw().one_in(3);
  const int64_t rows = t.size(aligned ? 30000 : 1200), columns = aligned ? rows : t.size(1200);
  const DType dtype = t.float_type();
  const auto a = draw_boxes(t, t.type_beside(dtype), rows, kFromAbove);
  const auto b = draw_boxes(t, t.type_beside(dtype), columns, kFromAbove);
  const auto result =
      t.output(is_half(a.dtype) ? b.dtype : a.dtype, aligned ? Dims{rows} : Dims{rows, columns});
  if (kFromAbove) {
    const OverlapMeasure measure = t.option(OverlapMeasure::kShared);
    return t.call([&](const Context& c) { box_iou_bev(a, b, measure, result, c); });
  }
  const BoxOrigin origin = t.option(BoxOrigin::kCenter);
  t.call([&](const Context& c) { box_iou3d(a, b, origin, result, c); });
}

const EntryPoint kBoxIou3d("box_iou3d", call_box_iou<false>);
const EntryPoint kBoxIouBev("box_iou_bev", call_box_iou<true>);

}  // namespace
}  // namespace voxops::fuzz
