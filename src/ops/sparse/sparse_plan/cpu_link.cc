// With both sides sorted, a tap's inputs rise as its outputs do, so one merge finds them all. Taps
// that are adjacent on the last axis share a merge.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <span>

#include "ops/sparse/sparse_plan/cpu_sites.h"
#include "ops/sparse/sparse_plan/kernels.h"
#include "primitives/sort/cpu.h"

namespace voxops::ops::sparse::sparse_plan {
namespace {

// A merge looks this far ahead without a branch.
constexpr int64_t kLookahead = 4;

class SortedSites {
 public:
  SortedSites(const SiteReader& sites, const Context& context)
      : count_(sites.rows()), keys_(context, count_ + kLookahead), rows_(context, count_ + 1) {
    using primitives::sort::Keyed;
    const Scratch<Keyed> sorted = primitives::sort::sorted_by_key(
        count_,
        [&](int64_t row) { return Keyed{static_cast<uint64_t>(sites.checked_key(row)), row}; },
        context);
    for (int64_t i = 0; i < count_; ++i) {
      if (i > 0 && sorted[i].key == sorted[i - 1].key) {
        sites.refuse_repeat(sorted[i - 1].value, sorted[i].value);
      }
      keys_[i] = static_cast<int64_t>(sorted[i].key);
      rows_[i] = static_cast<int32_t>(sorted[i].value);
    }
    std::fill_n(&keys_[count_], kLookahead, std::numeric_limits<int64_t>::max());
    rows_[count_] = -1;
  }

  int64_t count() const { return count_; }
  const int64_t* keys() const { return keys_.data(); }  // then some that are above all others
  const int32_t* rows() const { return rows_.data(); }

 private:
  int64_t count_;
  Scratch<int64_t> keys_;
  Scratch<int32_t> rows_;
};

// Fills `taps` rows of the table, for some outputs. The first of those taps is at `offset`.
void merge(const SortedSites& inputs, const SortedSites& outputs, Range some, int64_t offset,
           int64_t taps, int32_t* __restrict sources) {
  const int64_t *keys = inputs.keys(), *corners = outputs.keys();
  const int32_t *input_rows = inputs.rows(), *output_rows = outputs.rows();
  const int64_t input_count = inputs.count(), output_count = outputs.count();
  int64_t next = std::lower_bound(keys, keys + input_count, corners[some.begin] + offset) - keys;
  for (int64_t i = some.begin; i < some.end; ++i) {
    const int64_t wanted = corners[i] + offset;
    while (keys[next + kLookahead - 1] < wanted) next += kLookahead;
    int64_t passed = 0;
    for (int64_t k = 0; k + 1 < kLookahead; ++k) passed += keys[next + k] < wanted ? 1 : 0;
    next += passed;

    int32_t* to = sources + output_rows[i];
    for (int64_t tap = 0, at = next; tap < taps; ++tap, to += output_count) {
      const int32_t found = keys[at] == wanted + tap ? 1 : 0;
      *to = input_rows[at] | (found - 1);
      at += found;
    }
  }
}

// One tap's targets from its sources. Those that exist are listed first, which takes no branch.
void invert(std::span<const int32_t> sources, std::span<int32_t> targets) {
  std::ranges::fill(targets, -1);
  std::array<int32_t, 1024> linked;
  for_each_piece({0, std::ssize(sources)}, linked.size(), [&](Range outputs) {
    size_t count = 0;
    for (int64_t output = outputs.begin; output < outputs.end; ++output) {
      linked[count] = static_cast<int32_t>(output);
      count += sources[output] >= 0 ? 1 : 0;
    }
    for (const int32_t output : std::span(linked).first(count)) targets[sources[output]] = output;
  });
}

}  // namespace

void link_on_cpu(const Lattice& lattice, const Links& links, const Check& check,
                 const Context& context) {
  const SortedSites inputs({links.inputs, lattice, Side::kInputs, check}, context);
  std::optional<SortedSites> others;
  const SortedSites& outputs =
      links.same_keys
          ? inputs
          : others.emplace(SiteReader(links.outputs, lattice, Side::kOutputs, check), context);

  const cpu::Team team(context, lattice.taps * (inputs.count() + 4 * outputs.count()));
  const Axis& last = lattice.axes[lattice.rank - 1];
  const int64_t together = last.dilation.value() == 1 ? last.kernel.value() : 1;
  const Pieces chunks{outputs.count(), 4096};
  team.for_each(lattice.taps / together * chunks.count(), [&](int64_t task, int /*thread*/) {
    const int64_t tap = task / chunks.count() * together;
    merge(inputs, outputs, chunks[task % chunks.count()], lattice.offset_of(tap), together,
          links.sources + tap * outputs.count());
  });
  if (links.targets == nullptr) return;
  team.for_each(lattice.taps, [&](int64_t tap, int /*thread*/) {
    invert(std::span(links.sources + tap * outputs.count(), outputs.count()),
           std::span(links.targets + tap * inputs.count(), inputs.count()));
  });
}

}  // namespace voxops::ops::sparse::sparse_plan
