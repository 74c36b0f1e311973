// The three deformable operators, each against a sum of tent functions over every pixel.
#include <array>
#include <cmath>
#include <vector>

#include "base/dtype.h"
#include "fixture.h"
#include "voxops/deform_conv2d.h"
#include "voxops/deformable_aggregation.h"
#include "voxops/deformable_attention.h"

namespace voxops::test::deformable_test {
namespace {

VOXOPS_KERNEL_SUITE(Deformable);

struct TestMap {
  int64_t start;
  int64_t height;
  int64_t width;
};

// The second overlaps the first, and the last rows belong to neither.
constexpr std::array kMaps{TestMap{1, 3, 5}, TestMap{13, 4, 2}};
constexpr int64_t kRows = 23;

DType real_type(DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; }

Array table_of(const Dims& shape, const std::vector<double>& values) {
  Array table(DType::kInt64, shape, Layout::kBackwards);
  for (int64_t i = 0; i < table.size(); ++i) table.set(i, values[i % values.size()]);
  return table;
}

// Every eleventh has a coordinate that is no place at all.
Array wild_locations(DType dtype, const Dims& shape, double low, double high) {
  constexpr std::array<double, 5> kWild{NAN, INFINITY, -INFINITY, 3e38, -5e9};
  auto locations = Array::uniform(real_type(dtype), shape, low, high, 1);
  for (int64_t i = 0; i < locations.size(); i += 11) locations.set(i, kWild[i % kWild.size()]);
  return locations;
}

// The inputs of one call, its results, and what they should be.
struct Trial {
  Trial(DType dtype, const Dims& of_rows, Array locations, const Dims& of_weights,
        const Dims& of_sums)
      : rows(Array::uniform(dtype, of_rows, -1, 1)),
        locations(std::move(locations)),
        weights(Array::uniform(real_type(dtype), of_weights, -1, 1, 2)),
        grad(Array::uniform(dtype, of_sums, -1, 1, 3)),
        results{Array(dtype, of_sums), Array(dtype, of_rows),
                Array(real_type(dtype), this->locations.shape()),
                Array(real_type(dtype), of_weights)} {
    for (size_t i = 0; i < results.size(); ++i) expected[i].resize(results[i].size());
  }

  // By their flat indices. Pixel p of the map has its first channel at `channel + p * stride`.
  struct Term {
    int64_t location, weight, sum, channel, stride, channels;
  };

  // A position is `location * scale - shift`.
  void add(const Term& t, const TestMap& map, std::array<double, 2> scale, double shift) {
    for (int64_t pixel = 0; pixel < map.height * map.width; ++pixel) {
      const std::array place{pixel % map.width, pixel / map.width};
      std::array<double, 2> tent{}, slope{};
      for (int axis = 0; axis < 2; ++axis) {
        const double past = locations[2 * t.location + axis] * scale[axis] - shift - place[axis];
        if (std::isnan(past) || past < -1 || past >= 1) break;
        tent[axis] = 1 - std::abs(past);
        slope[axis] = past < 0 ? scale[axis] : -scale[axis];
      }
      for (int64_t c = 0; c < t.channels && slope[1] != 0; ++c) {
        const int64_t at = t.channel + (map.start + pixel) * t.stride + c;
        const double weight = weights[t.weight], outer = grad[t.sum + c];
        expected[0][t.sum + c] += weight * tent[0] * tent[1] * rows[at];
        expected[1][at] += weight * tent[0] * tent[1] * outer;
        expected[2][2 * t.location] += weight * slope[0] * tent[1] * rows[at] * outer;
        expected[2][2 * t.location + 1] += weight * tent[0] * slope[1] * rows[at] * outer;
        expected[3][t.weight] += tent[0] * tent[1] * rows[at] * outer;
      }
    }
  }

  void add_scaled(const Term& term, const TestMap& map) {
    add(term, map, {static_cast<double>(map.width), static_cast<double>(map.height)}, 0.5);
  }

  void check() const {
    for (size_t i = 0; i < results.size(); ++i) expect_close(results[i], expected[i]);
  }

  Array rows;
  Array locations;
  Array weights;
  Array grad;
  std::array<Array, 4> results;  // the sums, and the gradients of the rows, locations and weights
  std::array<std::vector<double>, 4> expected;
};

void check_attention(DType dtype, int64_t queries, int64_t points, int64_t channels, Layout layout,
                     const Context& context) {
  constexpr int64_t kHeads = 2;
  Trial t(dtype, {2, kRows, kHeads, channels},
          wild_locations(dtype, {2, queries, kHeads, 2, points, 2}, -0.3, 1.3),
          {2, queries, kHeads, 2, points}, {2, queries, kHeads, channels});
  for (int64_t i = 0; i < t.weights.size(); ++i) {
    const int64_t sum = i / (2 * points), batch = sum / kHeads / queries;
    t.add_scaled({i, i, sum * channels, (batch * kRows * kHeads + sum % kHeads) * channels,
                  kHeads * channels, channels},
                 kMaps[i / points % 2]);
  }
  const Array shapes = table_of({2, 2}, {3, 5, 4, 2}), starts = table_of({2}, {1, 13});
  const auto& [sums, by_row, by_location, by_weight] = t.results;
  deformable_attention(t.rows.as(layout), shapes, starts, t.locations, t.weights, {}, sums,
                       context);
  deformable_attention_backward(t.grad.as(layout), t.rows.as(layout), shapes, starts, t.locations,
                                t.weights, {}, by_row, by_location, by_weight, context);
  t.check();
}

TEST_P(Deformable, AttentionIsASumOfTents) {
  for (const int64_t channels : {1, 7, 32, 115}) {
    check_attention(dtype(), 3, 3, channels, kLayouts[channels % 3], context);
  }
}

// The first has more queries than a tile, and the second more samples.
TEST_P(Deformable, AttentionCrossesTilesOnSeveralThreads) {
  check_attention(dtype(), 70, 1, 8, Layout::kContiguous, on_threads(7));
  check_attention(dtype(), 2, 70, 40, Layout::kContiguous, on_threads(7));
}

TEST_P(Deformable, AggregationIsASumOfTents) {
  constexpr int64_t kAnchors = 4, kPoints = 3, kGroups = 3;
  for (const int64_t width : {5, 24}) {
    const int64_t channels = kGroups * width;
    Trial t(dtype(), {2, kRows, channels},
            wild_locations(dtype(), {2, kAnchors, kPoints, 2, 2}, -0.1, 1.1),
            {2, kAnchors, kPoints, 2, 2, kGroups}, {2, kAnchors, channels});
    for (int64_t i = 0; i < t.weights.size(); ++i) {
      const int64_t location = i / kGroups / 2, anchor = location / 2 / kPoints,
                    first = i % kGroups * width;
      const auto is_inside = [&](int axis) {
        return std::abs(t.locations[2 * location + axis] - 0.5) < 0.5;
      };
      if (!is_inside(0) || !is_inside(1)) continue;
      t.add_scaled({location, i, anchor * channels + first,
                    anchor / kAnchors * kRows * channels + first, channels, width},
                   kMaps[(location + i / kGroups) % 2]);  // the second camera has them reversed
    }
    const Array shapes = table_of({2, 2, 2}, {3, 5, 4, 2, 4, 2, 3, 5}),
                starts = table_of({2, 2}, {1, 13, 13, 1});
    const auto& [sums, by_row, by_location, by_weight] = t.results;
    deformable_aggregation(t.rows, shapes, starts, t.locations, t.weights, sums, context);
    deformable_aggregation_backward(t.grad, t.rows, shapes, starts, t.locations, t.weights, by_row,
                                    by_location, by_weight, context);
    t.check();
  }
}

TEST_P(Deformable, ColumnsAreTentsAndTheirGradientIsAdded) {
  if (is_half(dtype())) GTEST_SKIP() << "they take no half types";
  constexpr int64_t kTaps = 20, kGroups = 2, kWidth = 12;
  Trial t(dtype(), {2, 3, 5, kGroups, kWidth},
          wild_locations(dtype(), {2, kTaps, kGroups, 2}, -1.5, 5), {2, kTaps, kGroups},
          {2, kTaps, kGroups, kWidth});
  for (int64_t i = 0; i < t.weights.size(); ++i) {
    const int64_t first = (i / kGroups / kTaps * 15 * kGroups + i % kGroups) * kWidth;
    t.add({i, i, i * kWidth, first, kGroups * kWidth, kWidth}, {0, 3, 5}, {1, 1}, 0);
  }
  auto& [columns, by_pixel, by_position, by_mask] = t.results;
  for (int64_t i = 0; i < by_pixel.size(); ++i) {
    by_pixel.set(i, i % 3);
    t.expected[1][i] += i % 3;
  }
  deformable_columns(t.rows, t.locations, t.weights, columns, context);
  deformable_columns_backward(t.grad, t.rows, t.locations, t.weights, by_pixel, by_position,
                              by_mask, context);
  t.check();
}

TEST_P(Deformable, AMapThatOverrunsIsRefusedOrReadsAsZero) {
  for (const auto& [start, height, width] :
       {std::array{9.0, 3.0, 5.0}, {-1, 2, 2}, {0, -2, -2}, {0, 0x1p32, 0x1p32}}) {
    const Trial t(dtype(), {1, kRows, 1, 4},
                  Array::uniform(real_type(dtype()), {1, 5, 1, 1, 2, 2}, 0, 1), {1, 5, 1, 1, 2},
                  {1, 5, 1, 4});
    const Array shapes = table_of({1, 2}, {height, width}), starts = table_of({1}, {start});
    const auto forward = [&] {
      deformable_attention(t.rows, shapes, starts, t.locations, t.weights, {}, t.results[0],
                           context);
    };
    if (!context.cuda) {
      EXPECT_THROW(forward(), std::invalid_argument);
      EXPECT_TRUE(t.results[0].untouched());
      continue;
    }
    forward();
    deformable_attention_backward(t.grad, t.rows, shapes, starts, t.locations, t.weights, {},
                                  t.results[1], t.results[2], t.results[3], context);
    t.check();
  }
}

}  // namespace
}  // namespace voxops::test::deformable_test
