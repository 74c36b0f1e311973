#include "voxops/sparse_plan.h"

#include <algorithm>
#include <vector>

#include "arguments.h"
#include "entry_points.h"

namespace voxops::fuzz {
namespace {

template <class Value>
Dims draw_per_axis(int64_t rank, const Value& value) {
  std::vector<int64_t> values(rank);
  std::ranges::generate(values, value);
  return Dims(values);
}

SparseWindow draw_window(Trial& t, int64_t rank) {
  const auto around = [&](int64_t least, int64_t most) {
    return draw_per_axis(rank, [&] {
      return t.errs_one_in(64) ? t.count(3) : least + t.draw().below(most - least + 1);
    });
  };
  return {around(1, 3), around(1, 3), around(0, 2), around(1, 2)};
}

// Either crowded, so that sites meet and some repeat, or all different.
Sites draw_sites(Trial& t, int64_t rank) {
  const int64_t count = t.size(20000);
  Values values = below(t.draw().among({3, 6, 20}));
  values.counting = t.draw().one_in(2);
  const int64_t side = values.counting ? times(count, 1 + rank) : static_cast<int64_t>(values.high);
  return {t.input(t.index_type(), {count, 1 + rank}, values, Reads::kAll,
                  values.counting ? kContiguous : kAnyStrides),
          draw_per_axis(rank, [&] { return t.errs_one_in(64) ? t.count(20) : side; })};
}

int64_t draw_rank(Trial& t) {
  return t.errs_one_in(64) ? t.draw().among({0, 5}) : 1 + t.draw().below(4);
}

void call_find_output_sites(Trial& t) {
  const int64_t rank = draw_rank(t);
  const SparseWindow window = draw_window(t, rank);
  const Sites inputs = draw_sites(t, rank);
  const Dims shape =
      t.draw().one_in(2) ? inputs.shape : draw_per_axis(rank, [&] { return t.count(20); });
  const auto coords = t.output(kInt32, {t.size(20000), 1 + rank}), total = t.output(kInt64, {1});
  t.call([&](const Context& c) { find_output_sites(inputs, window, shape, coords, total, c); });
}

void call_link_sites(Trial& t) {
  const int64_t rank = draw_rank(t);
  const SparseWindow window = draw_window(t, rank);
  const Sites inputs = draw_sites(t, rank),
              outputs = t.draw().one_in(2) ? draw_sites(t, rank) : inputs;
  int64_t taps = 1;
  for (const int64_t size : window.kernel) taps = times(taps, size);
  const auto sources = t.output(kInt32, {taps, outputs.coords.shape[0]});
  const auto targets = t.optional_output(kInt32, {taps, inputs.coords.shape[0]}, kContiguous);
  t.call([&](const Context& c) { link_sites(inputs, outputs, window, sources, targets, c); });
}

const EntryPoint kFindOutputSites("find_output_sites", call_find_output_sites);
const EntryPoint kLinkSites("link_sites", call_link_sites);

}  // namespace
}  // namespace voxops::fuzz
