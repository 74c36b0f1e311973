#include "voxops/box_iou.h"

#include <vector>

#include "clouds.h"
#include "fixture.h"

namespace voxops::test::box_iou_test {
namespace {

VOXOPS_KERNEL_SUITE(BoxIou);

TEST_P(BoxIou, MatchesUprightBoxes) {
  constexpr int64_t kCount = 37;
  const auto boxes = upright_boxes(dtype(), {kCount, 7});
  std::vector<double> areas, volumes, own;
  for (int64_t pair = 0; pair < kCount * kCount; ++pair) {
    areas.push_back(upright_iou(boxes, pair / kCount, pair % kCount, 2));
    volumes.push_back(upright_iou(boxes, pair / kCount, pair % kCount, 3));
    if (pair % (kCount + 1) == 0) own.push_back(areas.back());
  }
  for (const Layout layout : kLayouts) {
    const Array all(dtype(), {kCount, kCount}), aligned(dtype(), {kCount});
    box_iou_bev(boxes.as(layout), boxes, OverlapMeasure::kOverUnion, all, context);
    expect_close(all, areas);
    box_iou3d(boxes, boxes.as(layout), BoxOrigin::kCenter, all, context);
    expect_close(all, volumes);
    box_iou_bev(boxes, boxes.as(layout), OverlapMeasure::kOverFirst, aligned, context);
    expect_close(aligned, own);
  }
}

// What is left of a square is an octagon: four corners go.
TEST_P(BoxIou, MatchesATurnedSquare) {
  Array upright(dtype(), {1, 5}), turned(dtype(), {1, 5});
  for (int i = 0; i < 5; ++i) {
    upright.set(i, i < 4 ? 2 : 0);
    turned.set(i, i < 4 ? 2 : 0.5);
  }
  const Array area(dtype(), {1});
  box_iou_bev(upright, turned, OverlapMeasure::kShared, area, context);
  expect_close(area, {8 / (1 + std::cos(0.5) + std::sin(0.5))});
}

}  // namespace
}  // namespace voxops::test::box_iou_test
