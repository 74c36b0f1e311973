// What the deformable operators are tested against: a sum of tent functions over every pixel.
#pragma once

#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "base/dtype.h"
#include "fixture.h"

namespace voxops::test::tents {

struct TestMap {
  int64_t start;
  int64_t height;
  int64_t width;
};

// The second overlaps the first, and the last rows belong to neither.
inline constexpr std::array kMaps{TestMap{1, 3, 5}, TestMap{13, 4, 2}};
inline constexpr int64_t kRows = 23;

inline DType real_type(DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; }

inline Array table_of(const Dims& shape, const std::vector<double>& values) {
  Array table(DType::kInt64, shape, Layout::kBackwards);
  for (int64_t i = 0; i < table.size(); ++i) table.set(i, values[i % values.size()]);
  return table;
}

// Every eleventh has a coordinate that is no place at all.
inline Array wild_locations(DType dtype, const Dims& shape, double low, double high) {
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

}  // namespace voxops::test::tents
