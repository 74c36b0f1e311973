#include "voxops/nms_bev.h"

#include <algorithm>
#include <array>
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

// Squares of side 1.5 at these places along x, best first. Those less than 1.5 apart overlap.
std::vector<double> kept_along_a_line(const std::vector<double>& places, const Context& context) {
  const int64_t count = std::ssize(places);
  Array boxes(DType::kFloat32, {count, 5}), scores(DType::kFloat32, {count});
  for (int64_t i = 0; i < count; ++i) {
    const std::array<double, 5> box{places[i], 0, 1.5, 1.5, 0};
    for (int column = 0; column < 5; ++column) boxes.set(5 * i + column, box[column]);
    scores.set(i, -i);
  }
  const Array kept(DType::kInt64, {count}), total(DType::kInt64, {1});
  nms_bev(boxes, scores, Array::uniform(DType::kInt64, {count}, 0, 1), 0, kept, total, context);
  auto indices = kept.values();
  indices.resize(static_cast<size_t>(total[0]));
  return indices;
}

// Each box's fate turns on that of the one before, through all 64 that CUDA settles at once. The
// first stands apart, so that a kept box ends each 64 and drops the first of the next.
TEST_P(NmsBev, KeepsEveryOtherBoxOfAChain) {
  if (dtype() != DType::kFloat32) GTEST_SKIP() << "the masks are the same in every type";
  for (const int count : {64, 65, 200}) {
    std::vector<double> places{-9}, expected{0};
    for (int i = 1; i < count; ++i) {
      places.push_back(i);
      if (i % 2 == 1) expected.push_back(i);
    }
    EXPECT_EQ(kept_along_a_line(places, context), expected);
  }
}

// A whole round is kept. Of the later boxes, every other one is a copy of one of those.
TEST_P(NmsBev, DropsLaterCopiesOfAnyKeptBox) {
  if (dtype() != DType::kFloat32) GTEST_SKIP() << "the rounds are the same in every type";
  std::vector<double> places, expected;
  for (int i = 0; i < 1024 + 132; ++i) {
    const bool copy = i >= 1024 && i % 2 == 1;
    const int original = (i / 4 * 32 - i % 4 / 2) % 1024;  // the first or the last of some 32
    places.push_back(2 * (copy ? original : i));
    if (!copy) expected.push_back(i);
  }
  EXPECT_EQ(kept_along_a_line(places, context), expected);
}

}  // namespace
}  // namespace voxops::test::nms_bev_test
