#include "voxops/furthest_point_sample.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <bool kByDistances>
void call_furthest_point_sample(Trial& t) {
  const int64_t batches = t.size(24), points = t.size(kByDistances ? 300 : 6000);
  const auto source =
      t.input(t.float_type(), {batches, points, kByDistances ? points : 3}, kPlaces, Reads::kSome);
  const auto samples = t.output(kInt64, {batches, t.size(300)});
  const auto sample = kByDistances ? furthest_point_sample_by_distances : furthest_point_sample;
  t.call([&](const Context& c) { sample(source, samples, c); });
}

void call_furthest_point_sample_stacked(Trial& t) {
  const int64_t clouds = t.size(24), rows = t.size(20000);
  const Stacked points = draw_stack(t, t.float_type(), clouds, rows, 3);
  const auto samples = t.output(kInt64, {clouds, t.size(300)});
  t.call([&](const Context& c) { furthest_point_sample_stacked(points, samples, c); });
}

const EntryPoint kFurthestPointSampleStacked("furthest_point_sample_stacked",
                                             call_furthest_point_sample_stacked);
const EntryPoint kFurthestPointSample("furthest_point_sample", call_furthest_point_sample<false>);
const EntryPoint kFurthestPointSampleByDistances("furthest_point_sample_by_distances",
                                                 call_furthest_point_sample<true>);

}  // namespace
}  // namespace voxops::fuzz
