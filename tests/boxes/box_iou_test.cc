#include "voxops/box_iou.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <optional>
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

// CUDA first rejects pairs by their bounds in float32, which these boxes strain or overflow. Each
// square reaches into the next with a corner, by less than float32 can tell.
TEST_P(BoxIou, LosesNoOverlapAtAnyOffsetOrScale) {
  if (dtype() != DType::kFloat64) GTEST_SKIP() << "no other type holds them";
  constexpr int64_t kCount = 12;
  constexpr double kReach = 1e-7;
  for (const auto& [offset, side] : {std::array{0.0, 1.0}, {1e9, 1}, {0, 1e-44}, {-1e60, 1e55}}) {
    for (const int axis : {0, 1}) {
      Array boxes(dtype(), {kCount, 5});
      for (int64_t i = 0; i < kCount; ++i) {
        const double along = offset + i * side * (0.5 + std::sqrt(0.5) - kReach);
        const std::array<double, 5> box{axis == 0 ? along : offset, axis == 0 ? offset : along,
                                        side, side, i % 2 * (i % 8) * std::numbers::pi / 4};
        for (int column = 0; column < 5; ++column) boxes.set(5 * i + column, box[column]);
      }
      const Array actual(dtype(), {kCount, kCount}), expected(dtype(), {kCount, kCount});
      box_iou_bev(boxes, boxes, OverlapMeasure::kOverUnion, actual, context);
      box_iou_bev(boxes, boxes, OverlapMeasure::kOverUnion, expected);
      expect_same(actual, expected);
      EXPECT_EQ(std::ranges::count_if(actual.values(), [](double iou) { return iou > 0; }),
                3 * kCount - 2);
    }
  }
}

// In float64, on the CPU.
using Measure = void (*)(const Array& a, const Array& b, const Array& result);

Array in_float64(const Array& values) {
  Array wide(DType::kFloat64, values.shape());
  for (int64_t i = 0; i < values.size(); ++i) wide.set(i, values[i]);
  return wide;
}

// The gradient for a, or for b, by central differences. A column of every box moves at once.
std::vector<double> differences(Measure measure, const Array& a, const Array& b,
                                const Array& weights, bool of_a) {
  constexpr double kStep = 0x1p-26;
  const Array& boxes = of_a ? a : b;
  const int64_t columns = boxes.shape()[1], others = b.shape()[0];
  const bool aligned = weights.shape().rank() == 1;
  std::vector<double> gradient(boxes.size());
  for (int64_t trial = 0; trial < 2 * columns; ++trial) {
    const double step = trial % 2 == 0 ? kStep : -kStep;
    Array first = in_float64(a), second = in_float64(b);
    for (int64_t i = trial / 2; i < boxes.size(); i += columns) {
      (of_a ? first : second).set(i, boxes[i] + step);
    }
    const Array result(DType::kFloat64, weights.shape());
    measure(first, second, result);
    for (int64_t pair = 0; pair < result.size(); ++pair) {
      const int64_t box = aligned ? pair : of_a ? pair / others : pair % others;
      gradient[box * columns + trial / 2] += weights[pair] * result[pair] / (2 * step);
    }
  }
  return gradient;
}

// Their heights overlap. In a half type, a top would otherwise often touch a bottom.
Array random_boxes(DType dtype, int64_t count, int64_t columns, unsigned seed) {
  Array boxes = Array::uniform(dtype, {count, columns}, 0.5, 4, seed);
  for (int64_t z = 2; columns == 7 && z < boxes.size(); z += 7) boxes.set(z, boxes[z] / 8);
  return boxes;
}

template <class Backward>
void check_gradients(DType dtype, int64_t columns, const Dims& shape, Measure measure,
                     const Backward& backward) {
  const auto a = random_boxes(dtype, shape[0], columns, 1),
             b = random_boxes(dtype, shape[shape.rank() - 1], 7, 2),
             weights = Array::uniform(dtype, shape, -1, 1, 3);
  const Array grad_a(dtype, a.shape()), grad_b(dtype, b.shape()), alone(dtype, b.shape());
  backward(weights, a.as(Layout::kBackwards), b, View(grad_a), View(grad_b));
  for (const bool of_a : {true, false}) {
    const auto expected = differences(measure, a, b, weights, of_a);
    const Array& actual = of_a ? grad_a : grad_b;
    if (dtype != DType::kFloat64) {
      expect_close(actual, expected);
      continue;
    }
    for (int64_t i = 0; i < actual.size(); ++i) EXPECT_NEAR(actual[i], expected[i], 1e-5) << i;
  }
  backward(weights.as(Layout::kBackwards), a, b, std::nullopt, View(alone));
  expect_same(alone, grad_b);
}

template <OverlapMeasure kMeasure>
void check_areas(DType dtype, int64_t columns, const Dims& shape, const Context& context) {
  check_gradients(
      dtype, columns, shape,
      [](const Array& a, const Array& b, const Array& to) { box_iou_bev(a, b, kMeasure, to); },
      [&](const Array& weights, const Array& a, const Array& b, auto... gradients) {
        box_iou_bev_backward(weights, a, b, kMeasure, gradients..., context);
      });
}

template <BoxOrigin kOrigin>
void check_volumes(DType dtype, const Dims& shape, const Context& context) {
  check_gradients(
      dtype, 7, shape,
      [](const Array& a, const Array& b, const Array& to) { box_iou3d(a, b, kOrigin, to); },
      [&](const Array& weights, const Array& a, const Array& b, auto... gradients) {
        box_iou3d_backward(weights, a, b, kOrigin, gradients..., context);
      });
}

TEST_P(BoxIou, GradientsMatchDifferences) {
  check_areas<OverlapMeasure::kOverUnion>(dtype(), 5, {3, 37}, context);
  check_areas<OverlapMeasure::kOverFirst>(dtype(), 7, {19}, context);
  check_areas<OverlapMeasure::kShared>(dtype(), 5, {19}, context);
  check_volumes<BoxOrigin::kBottom>(dtype(), {5, 3}, context);
  check_volumes<BoxOrigin::kCenter>(dtype(), {19}, context);
}

TEST_P(BoxIou, GradientsAtKinks) {
  const std::vector<double> firsts{1, 0, 4, 2, 0,  // flush sides
                                   0, 0, 4, 2, 0,  // identical
                                   4, 0, 4, 2, 0,  // touching
                                   0, 0, 0, 2, 0,  // empty
                                   0, 0, 4, 2, NAN};
  Array a(dtype(), {5, 5}), b(dtype(), {5, 5}), weights(dtype(), {5});
  for (int i = 0; i < 25; ++i) {
    a.set(i, firsts[i]);
    b.set(i, firsts[5 + i % 5]);
    weights.set(i / 5, 1);
  }
  const Array grad(dtype(), {5, 5});
  box_iou_bev_backward(weights, a, b, OverlapMeasure::kOverUnion, View(grad), std::nullopt,
                       context);
  std::vector<double> expected{-0.32, 0, 0.04, 0, 0};
  expected.resize(25);
  expect_close(grad, expected);
}

}  // namespace
}  // namespace voxops::test::box_iou_test
