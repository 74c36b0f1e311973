#include "voxops/points_in_boxes.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kMask>
void call_points_in_boxes(Trial& t) {
  const Scene s(t, 7, Reads::kSome);
  const BoxOrigin origin = t.option(BoxOrigin::kCenter);
  const auto output = kMask ? t.output(DType::kBool, {s.batches, s.count, s.asked})
                            : t.output(kInt64, {s.batches, s.count});
  const auto find = kMask ? points_in_boxes_mask : points_in_boxes;
  t.call([&](const Context& c) { find(s.points, s.others, origin, output, c); });
}

void call_points_in_boxes_stacked(Trial& t) {
  const StackedScene s(t, 7);
  const BoxOrigin origin = t.option(BoxOrigin::kCenter);
  const auto first = t.output(kInt64, {s.count});
  t.call([&](const Context& c) { points_in_boxes_stacked(s.points, s.others, origin, first, c); });
}

const EntryPoint kPointsInBoxesStacked("points_in_boxes_stacked", call_points_in_boxes_stacked);
const EntryPoint kPointsInBoxes("points_in_boxes", call_points_in_boxes<false>);
const EntryPoint kPointsInBoxesMask("points_in_boxes_mask", call_points_in_boxes<true>);

}  // namespace
}  // namespace voxops::fuzz
