#include "voxops/knn.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

int64_t draw_dimensions(Trial& t) { return t.draw().one_in(2) ? t.size(70) : 3; }

void call_knn(Trial& t) {
  const int64_t dimensions = draw_dimensions(t);
  const Scene s(t, dimensions, Reads::kSome, dimensions);
  const Dims shape{s.batches, s.asked, t.size(100)};
  const auto distances = t.output(s.points.dtype, shape), indices = t.output(kInt64, shape);
  t.call([&](const Context& c) { knn(s.points, s.others, distances, indices, c); });
}

void call_knn_stacked(Trial& t) {
  const int64_t dimensions = draw_dimensions(t);
  const StackedScene s(t, dimensions, dimensions);
  const Dims shape{s.asked, t.size(200)};
  const auto distances = t.output(s.points.rows.dtype, shape), indices = t.output(kInt64, shape);
  t.call([&](const Context& c) { knn_stacked(s.points, s.others, distances, indices, c); });
}

const EntryPoint kKnn("knn", call_knn);
const EntryPoint kKnnStacked("knn_stacked", call_knn_stacked);

}  // namespace
}  // namespace voxops::fuzz
