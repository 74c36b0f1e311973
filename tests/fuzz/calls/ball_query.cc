#include "voxops/ball_query.h"

#include <array>

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

std::array<double, 2> draw_radii(Trial& t) {
  return {t.number({0, 0, 0.25}), t.number({1, 0.25, 3, 20})};
}

void call_ball_query(Trial& t) {
  const Scene s(t, 3, Reads::kSome);
  const auto radii = draw_radii(t);
  const auto indices = t.output(kInt64, {s.batches, s.asked, t.size(300)});
  const auto counts = t.output(kInt64, {s.batches, s.asked});
  t.call([&](const Context& c) {
    ball_query(s.points, s.others, radii[0], radii[1], indices, counts, c);
  });
}

void call_ball_query_stacked(Trial& t) {
  const StackedScene s(t, 3);
  const auto radii = draw_radii(t);
  const auto indices = t.output(kInt64, {s.asked, t.size(300)});
  const auto counts = t.output(kInt64, {s.asked});
  t.call([&](const Context& c) {
    ball_query_stacked(s.points, s.others, radii[0], radii[1], indices, counts, c);
  });
}

const EntryPoint kBallQuery("ball_query", call_ball_query);
const EntryPoint kBallQueryStacked("ball_query_stacked", call_ball_query_stacked);

}  // namespace
}  // namespace voxops::fuzz
