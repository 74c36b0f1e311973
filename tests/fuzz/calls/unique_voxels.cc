#include "voxops/unique_voxels.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

void call_unique_voxels(Trial& t) {
  const Dims shape{t.size(60000), t.size(6)};
  const Values values{-0.1, t.draw().among({3.0, 40.0, 1e6, 2e9})};
  const auto coords = t.input(t.index_type(), shape, values);
  const UniqueVoxels results{t.output(kInt64, shape), t.output(kInt64, {shape[0]}),
                             t.output(kInt64, {shape[0]}), t.output(kInt64, {1})};
  t.call([&](const Context& c) { unique_voxels(coords, results, c); });
}

const EntryPoint kUniqueVoxels("unique_voxels", call_unique_voxels);

}  // namespace
}  // namespace voxops::fuzz
