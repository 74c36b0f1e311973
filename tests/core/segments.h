// Rows that name segments, and their reductions by plain loops, for both devices' tests.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "array.h"
#include "primitives/segment_reduce/extremum.h"

namespace voxops::test {

using primitives::segment_reduce::Extremum;

// Some rows name no segment, and the last segment has none. Values are quarters, so many tie.
struct SegmentCase {
  static constexpr int64_t kRows = 150, kSegments = 11;

  SegmentCase(DType dtype, int64_t batches, int64_t columns, bool with_extremes)
      : batches(batches),
        columns(columns),
        segments(Array::uniform(DType::kInt64, {batches, kRows}, -1, kSegments - 1)),
        rows(dtype, {batches, columns, kRows}),
        results(dtype, {batches, columns, kSegments}, Layout::kChannelsLast),
        winners(DType::kInt64, {batches, kSegments, columns}) {
    const auto steps = Array::uniform(DType::kInt32, rows.shape(), -12, 12, 1);
    for (int64_t i = 0; i < rows.size(); ++i) {
      const double extreme = i % 3 == 0 ? std::nan("") : std::copysign(HUGE_VAL, steps[i]);
      rows.set(i, with_extremes && i % 7 == 0 ? extreme : steps[i] / 4);
    }
  }

  // Calls `visit(result, winner, rows of the segment, offset of their column)` for each result.
  template <class Visit>
  void for_each_result(const Visit& visit) const {
    for (int64_t i = 0; i < results.size(); ++i) {
      const int64_t segment = i % kSegments, plane = i / kSegments, batch = plane / columns;
      std::vector<int64_t> own;
      for (int64_t row = 0; row < kRows; ++row) {
        if (segments[batch * kRows + row] == static_cast<double>(segment)) own.push_back(row);
      }
      visit(i, (batch * kSegments + segment) * columns + plane % columns, own, plane * kRows);
    }
  }

  void expect_means() const {
    std::vector<double> means(results.size());
    for_each_result([&](int64_t result, int64_t /*winner*/, const auto& own, int64_t column) {
      for (const int64_t row : own) means[result] += rows[column + row] / std::ssize(own);
    });
    expect_close(results, means);
  }

  void expect_extrema(Extremum which) const {
    Array values(ConstView(results).dtype, results.shape()),
        indices(DType::kInt64, winners.shape());
    for_each_result([&](int64_t result, int64_t winner, const auto& own, int64_t column) {
      const auto value_of = [&](int64_t row) { return rows[column + row]; };
      auto best = std::ranges::find_if(own, [&](int64_t row) { return std::isnan(value_of(row)); });
      if (best == own.end()) {
        best = which == Extremum::kMax ? std::ranges::max_element(own, {}, value_of)
                                       : std::ranges::min_element(own, {}, value_of);
      }
      values.set(result, own.empty() ? 0 : value_of(*best));
      indices.set(winner, own.empty() ? -1 : *best);
    });
    expect_same(results, values);
    expect_same(winners, indices);
  }

  int64_t* winner_data() const { return static_cast<int64_t*>(View(winners).data); }

  int64_t batches;
  int64_t columns;
  Array segments;
  Array rows;
  Array results;
  Array winners;
};

}  // namespace voxops::test
