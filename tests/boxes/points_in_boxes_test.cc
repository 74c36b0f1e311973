#include "voxops/points_in_boxes.h"

#include <vector>

#include "clouds.h"
#include "fixture.h"

namespace voxops::test::points_in_boxes_test {
namespace {

VOXOPS_KERNEL_SUITE(PointsInBoxes);

bool holds(const Array& boxes, int64_t box, const Array& points, int64_t point) {
  const auto offset = [&](int axis) { return points[3 * point + axis] - boxes[7 * box + axis]; };
  return std::abs(offset(0)) < boxes[7 * box + 3] / 2 &&
         std::abs(offset(1)) < boxes[7 * box + 4] / 2 && offset(2) >= 0 &&
         offset(2) <= boxes[7 * box + 5];
}

void check(DType dtype, int64_t count, int64_t box_count, Layout layout, const Context& context) {
  const auto points = on_lattice(dtype, {2, count, 3}),
             boxes = upright_boxes(dtype, {2, box_count, 7}, 1);
  std::vector<double> expected_first(2 * count, -1), expected_mask;
  for (int64_t point = 0; point < 2 * count; ++point) {
    for (int64_t box = 0; box < box_count; ++box) {
      expected_mask.push_back(holds(boxes, point / count * box_count + box, points, point) ? 1 : 0);
      if (expected_mask.back() != 0 && expected_first[point] < 0) expected_first[point] = box;
    }
  }
  const Array first(DType::kInt64, {2, count}), mask(DType::kBool, {2, count, box_count});
  points_in_boxes(points.as(layout), boxes.as(layout), BoxOrigin::kBottom, first, context);
  points_in_boxes_mask(points.as(layout), boxes.as(layout), BoxOrigin::kBottom, mask, context);
  EXPECT_EQ(first.values(), expected_first);
  EXPECT_EQ(mask.values(), expected_mask);
}

TEST_P(PointsInBoxes, MatchesAPlainLoop) {
  for (const Layout layout : kLayouts) check(dtype(), 45, 9, layout, context);
  check(dtype(), 5, 0, Layout::kContiguous, context);
  check(dtype(), 1100, 49, Layout::kContiguous, on_threads(3));
}

}  // namespace
}  // namespace voxops::test::points_in_boxes_test
