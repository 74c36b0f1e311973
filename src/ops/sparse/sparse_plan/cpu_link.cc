// With both sides sorted, a tap's inputs rise as its outputs do, so one merge finds them all. Taps
// that are adjacent on the last axis share a merge.
#include <algorithm>
#include <array>
#include <limits>
#include <optional>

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

// Fills `taps` rows of each table, for some outputs. The first of those taps is at `offset`.
template <bool kWithTargets>
void merge(const SortedSites& inputs, const SortedSites& outputs, Range some, int64_t offset,
           int64_t taps, int32_t* __restrict sources, int32_t* __restrict targets) {
  const int64_t *keys = inputs.keys(), *corners = outputs.keys();
  const int32_t *input_rows = inputs.rows(), *output_rows = outputs.rows();
  const int64_t input_count = inputs.count(), output_count = outputs.count();
  int64_t next = std::lower_bound(keys, keys + input_count, corners[some.begin] + offset) - keys;
  int32_t nowhere = 0;
  for (int64_t i = some.begin; i < some.end; ++i) {
    const int64_t wanted = corners[i] + offset;
    while (keys[next + kLookahead - 1] < wanted) next += kLookahead;
    int64_t passed = 0;
    for (int64_t k = 0; k + 1 < kLookahead; ++k) passed += keys[next + k] < wanted ? 1 : 0;
    next += passed;

    const int32_t output = output_rows[i];
    for (int64_t tap = 0, at = next; tap < taps; ++tap) {
      const int32_t found = keys[at] == wanted + tap ? 1 : 0, input = input_rows[at];
      sources[tap * output_count + output] = input | (found - 1);
      if constexpr (kWithTargets) {
        const std::array places{&nowhere, targets + tap * input_count + std::max(input, 0)};
        *places[found] = output;
      }
      at += found;
    }
  }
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

  const bool with_targets = links.targets != nullptr && inputs.count() > 0;
  const cpu::Team team(context, lattice.taps * (inputs.count() + 4 * outputs.count()));
  team.for_each(with_targets ? lattice.taps : 0, [&](int64_t tap, int /*thread*/) {
    std::fill_n(links.targets + tap * inputs.count(), inputs.count(), -1);
  });

  const Axis& last = lattice.axes[lattice.rank - 1];
  const int64_t together = last.dilation.value() == 1 ? last.kernel.value() : 1;
  const Pieces chunks{outputs.count(), 4096};
  team.for_each(lattice.taps / together * chunks.count(), [&](int64_t task, int /*thread*/) {
    const int64_t tap = task / chunks.count() * together;
    (with_targets ? merge<true> : merge<false>)(inputs, outputs, chunks[task % chunks.count()],
                                                lattice.offset_of(tap), together,
                                                links.sources + tap * outputs.count(),
                                                with_targets ? links.targets + tap * inputs.count()
                                                             : nullptr);
  });
}

}  // namespace voxops::ops::sparse::sparse_plan
