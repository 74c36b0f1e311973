// Views and sizes at and beyond the limits: the small cases of what fuzzing looks for.
#include <array>
#include <limits>
#include <memory_resource>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "base/scratch.h"
#include "fixture.h"
#include "tensor/table.h"
#include "voxops/grid_sample3d.h"
#include "voxops/group_points.h"
#include "voxops/lift_splat.h"
#include "voxops/points_in_boxes.h"
#include "voxops/roipoint_pool3d.h"

namespace voxops::test::limits_test {
namespace {

constexpr DType kFloat = DType::kFloat32, kInt32 = DType::kInt32, kInt64 = DType::kInt64;
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
constexpr int64_t kVast = int64_t{1} << 40;

View nothing(DType dtype, const Dims& shape) { return {nullptr, dtype, shape}; }

Context without_scratch() { return {.scratch = std::pmr::null_memory_resource()}; }

TEST(Limits, ViewsThatCannotBeAddressedAreRefused) {
  const std::array<float, 4> data{};
  const Array indices(kInt64, {1, 1, 1}), grad_points(kFloat, {1, 1, 3});
  const auto refuses = [&](const ConstView& grad, std::string_view complaint) {
    expect_error<std::invalid_argument>(
        [&] { roipoint_pool3d_backward(grad, indices, grad_points, std::nullopt); },
        "roipoint_pool3d_backward: grad_pooled must " + std::string(complaint));
  };
  refuses(nothing(kFloat, {1, 1, 1, 4}), "have data, got a null pointer");
  refuses({data.data(), kFloat, {1, 1, 1, 4}, {}}, "have shape (B, M, S, 3 + C), got (1, 1, 1, 4)");
  refuses({data.data(), kFloat, {1, 1, 1, 4}, {kHighest, 4, 4, 1}},
          "span fewer than 2^52 elements, got strides (9223372036854775807, 4, 4, 1)");
  refuses(nothing(kFloat, {0, kVast, kVast, 4}),
          "have sizes that multiply to less than 2^48, got (0, 1099511627776, 1099511627776, 4)");
  EXPECT_TRUE(grad_points.untouched());
}

TEST(Limits, NumbersThatAreNoEnumeratorAreRefused) {
  const View points = nothing(kFloat, {1, 0, 3}), boxes = nothing(kFloat, {1, 0, 7});
  const View first = nothing(kInt64, {1, 0}), untyped = nothing(DType{9}, {1, 0, 3});
  expect_error<std::invalid_argument>(
      [&] { points_in_boxes(points, boxes, BoxOrigin{2}, first); },
      "points_in_boxes: origin must be one of its enumerators, 0 to 1, got 2");
  expect_error<TypeError>(
      [&] { points_in_boxes(untyped, boxes, BoxOrigin::kBottom, first); },
      "points_in_boxes: points must be float16, bfloat16, float32 or float64, got type 9");
}

// A loop over this batch would take hours.
TEST(Limits, AVastBatchOfNothingNeedsNoWork) {
  const Context context = without_scratch();
  const PointLists lists{nothing(kInt32, {kVast, 0}), nothing(kInt32, {kVast, 0, 2})};
  const View owners = nothing(kInt64, {kVast, 0});
  EXPECT_NO_THROW(list_points(owners, owners, lists, context));
  EXPECT_NO_THROW(
      splat_plan(nothing(kInt32, {kVast, 1, 1, 1, 0, 3}), {0, 1, 1}, lists, lists, context));

  const View indices = nothing(kInt64, {kVast, 0, 1});
  EXPECT_NO_THROW(roipoint_pool3d_backward(nothing(kFloat, {kVast, 0, 1, 3}), indices, std::nullopt,
                                           nothing(kFloat, {kVast, 2, 0}), context));
  const View features = nothing(kFloat, {kVast, 0, 2}), weights = nothing(kFloat, indices.shape);
  EXPECT_NO_THROW(interpolate_points_backward(nothing(kFloat, {kVast, 0, 0}), features, indices,
                                              weights, features, weights, context));
}

TEST(Limits, AVastGridWithoutLayersHoldsNoPoint) {
  const Array coords = Array::uniform(kInt64, {1, 1, 1, 1, 1, 3}, 0, 1);
  const Array ends(kInt32, {1, 1}), by_cell(kInt32, {1, 1, 2}), by_pixel(kInt32, {1, 1, 2});
  splat_plan(coords, {kVast, kVast, 0, true}, {nothing(kInt32, {1, 0}), by_cell}, {ends, by_pixel});
  EXPECT_EQ(by_pixel.values(), (std::vector<double>{0, -1}));
}

TEST(Limits, NoOffsetIsAddedToANullPointer) {
  const Table table({nullptr, kFloat, {2, 0, 5}, {5, 5, 1}}, 1);
  EXPECT_EQ(table.at(1, 3).data, nullptr);
  EXPECT_EQ(Scratch<float>({}, 0, 100).row(3), nullptr);
}

TEST(Limits, NoStepIsTakenAlongAnAxisOfOneVoxel) {
  const Array voxel = Array::uniform(kFloat, {1, 16, 1, 1, 1}, 0, 1), output(kFloat, voxel.shape());
  ConstView volume = voxel;
  volume.strides[3] = -(int64_t{1} << 50);
  const std::array<float, 3> centre{};
  grid_sample3d(volume, {centre.data(), kFloat, {1, 1, 1, 1, 3}}, {}, output);
  expect_same(output, voxel);
}

TEST(Limits, RefusedScratchNamesTheOperatorAndTheSize) {
  const Array owners = Array::uniform(kInt64, {1, 32}, 0, 4);
  const Array ends(kInt32, {1, 4}), entries(kInt32, {1, 32, 2});
  expect_error<std::bad_alloc>(
      [&] { list_points(owners, owners, {ends, entries}, without_scratch()); },
      "list_points: cannot allocate 128 bytes of scratch");
}

TEST(Limits, ScratchWhoseSizeOverflowsIsNeverAskedFor) {
  const Check check("sample");
  expect_error<std::bad_alloc>(
      [] { return Scratch<float>({}, kVast, kVast); },
      "sample: cannot allocate 1099511627776 x 4398046511104 bytes of scratch");
}

}  // namespace
}  // namespace voxops::test::limits_test
