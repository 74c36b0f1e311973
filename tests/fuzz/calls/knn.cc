#include "voxops/knn.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

void call_knn(Trial& t) {
  const Scene s(t, 3, Reads::kSome);
  const Dims shape{s.batches, s.asked, t.size(100)};
  const auto distances = t.output(s.points.dtype, shape), indices = t.output(kInt64, shape);
  t.call([&](const Context& c) { knn(s.points, s.others, distances, indices, c); });
}

const EntryPoint kKnn("knn", call_knn);

}  // namespace
}  // namespace voxops::fuzz
