// Values with ties and extremes, and which of them a max or a min picks.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "array.h"

namespace voxops::test {

// Quarters, so that many tie and all sum exactly. With `wild`, some are NaN or infinite.
inline Array tied_values(DType dtype, const Dims& shape, bool wild, unsigned seed = 1) {
  const auto steps = Array::uniform(DType::kInt32, shape, -12, 12, seed);
  Array values(dtype, shape);
  for (int64_t i = 0; i < values.size(); ++i) {
    const double extreme = i % 3 == 0 ? std::nan("") : std::copysign(HUGE_VAL, steps[i]);
    values.set(i, wild && i % 7 == 0 ? extreme : steps[i] / 4);
  }
  return values;
}

// Of some rows of an (N, C) array, the first with a NaN in this column, or else with the largest
// value times `sign`. It is -1 if there are none.
inline int64_t winner_among(const std::vector<int64_t>& rows, const Array& values, int64_t column,
                            double sign = 1) {
  const auto value_of = [&](int64_t row) {
    return sign * values[row * values.shape()[1] + column];
  };
  auto best = std::ranges::find_if(rows, [&](int64_t row) { return std::isnan(value_of(row)); });
  if (best == rows.end()) best = std::ranges::max_element(rows, {}, value_of);
  return rows.empty() ? -1 : *best;
}

// The results of reducing some rows for each cell, and the rows' gradients, by plain loops.
struct Reduced {
  Reduced(const Array& rows, const std::vector<std::vector<int64_t>>& cells)
      : values(cells.size() * rows.shape()[1]), winners(values.size()), gradients(rows.size()) {}

  static Reduced extremes(const Array& rows, const std::vector<std::vector<int64_t>>& cells,
                          const Array& grad, double sign = 1) {
    Reduced all(rows, cells);
    const int64_t columns = rows.shape()[1];
    for (int64_t i = 0; i < grad.size(); ++i) {
      const int64_t row = winner_among(cells[i / columns], rows, i % columns, sign);
      all.winners[i] = static_cast<double>(row);
      if (row < 0) continue;
      all.values[i] = rows[row * columns + i % columns];
      all.gradients[row * columns + i % columns] += grad[i];
    }
    return all;
  }

  static Reduced sums(const Array& rows, const std::vector<std::vector<int64_t>>& cells,
                      const Array& grad, bool mean) {
    Reduced all(rows, cells);
    const int64_t columns = rows.shape()[1];
    for (int64_t i = 0; i < grad.size(); ++i) {
      const double parts = mean ? static_cast<double>(cells[i / columns].size()) : 1;
      for (const int64_t row : cells[i / columns]) {
        all.values[i] += rows[row * columns + i % columns] / parts;
        all.gradients[row * columns + i % columns] += grad[i] / parts;
      }
    }
    return all;
  }

  // Values that were only copied, infinities and NaN among them.
  void expect_picked(const Array& actual) const {
    Array expected(ConstView(actual).dtype, actual.shape());
    for (int64_t i = 0; i < expected.size(); ++i) expected.set(i, values[i]);
    expect_same(actual, expected);
  }

  std::vector<double> values;
  std::vector<double> winners;
  std::vector<double> gradients;
};

}  // namespace voxops::test
