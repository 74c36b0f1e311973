#include "voxops/nms_bev.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "clouds.h"
#include "fixture.h"

namespace voxops::test::nms_bev_test {
namespace {

VOXOPS_KERNEL_SUITE(NmsBev);

void check(DType dtype, int64_t count, double threshold, const Context& context) {
  const auto boxes = upright_boxes(dtype, {count, 7});
  const auto scores = on_lattice(dtype, {count}, 1),
             labels = Array::uniform(DType::kInt64, {count}, 0, 2);
  std::vector<double> order(count), expected;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(-scores[i], i); });
  for (const int64_t box : order) {
    const auto beats = [&](int64_t better) {
      return labels[better] == labels[box] && upright_iou(boxes, better, box, 2) > threshold;
    };
    if (std::ranges::none_of(expected, beats)) expected.push_back(box);
  }
  const Array kept(DType::kInt64, {count}), total(DType::kInt64, {1});
  nms_bev(boxes.as(Layout::kBackwards), scores.as(Layout::kBackwards), labels, threshold, kept,
          total, context);
  ASSERT_EQ(total[0], expected.size());
  auto actual = kept.values();
  actual.resize(expected.size());
  EXPECT_EQ(actual, expected);
}

TEST_P(NmsBev, MatchesAPlainLoop) {
  for (const double threshold : {0.0, 0.25, 0.625}) check(dtype(), 70, threshold, context);
  check(dtype(), 0, 0.5, context);
}

TEST_P(NmsBev, MatchesOverSeveralRounds) {
  if (dtype() != DType::kFloat32) GTEST_SKIP() << "the rounds are the same in every type";
  check(dtype(), 1100, 0.125, on_threads(3));
}

}  // namespace
}  // namespace voxops::test::nms_bev_test
