#include "voxops/ball_query.h"

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

void call_ball_query(Trial& t) {
  const Scene s(t, 3, Reads::kSome);
  const double inner = t.number({0, 0, 0.25}), outer = t.number({1, 0.25, 3, 20});
  const auto indices = t.output(kInt64, {s.batches, s.asked, t.size(300)});
  const auto counts = t.output(kInt64, {s.batches, s.asked});
  t.call(
      [&](const Context& c) { ball_query(s.points, s.others, inner, outer, indices, counts, c); });
}

const EntryPoint kBallQuery("ball_query", call_ball_query);

}  // namespace
}  // namespace voxops::fuzz
