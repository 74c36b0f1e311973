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

const EntryPoint kFurthestPointSample("furthest_point_sample", call_furthest_point_sample<false>);
const EntryPoint kFurthestPointSampleByDistances("furthest_point_sample_by_distances",
                                                 call_furthest_point_sample<true>);

}  // namespace
}  // namespace voxops::fuzz
