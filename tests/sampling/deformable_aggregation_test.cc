#include "voxops/deformable_aggregation.h"

#include "tents.h"

namespace voxops::test::deformable_aggregation_test {
namespace {

using namespace tents;

VOXOPS_KERNEL_SUITE(DeformableAggregation);

TEST_P(DeformableAggregation, IsASumOfTents) {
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

}  // namespace
}  // namespace voxops::test::deformable_aggregation_test
