// Each input names the outputs that read it. Those are sorted, and the repeats dropped.
#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>
#include <utility>

#include "ops/sparse/sparse_plan/cpu_sites.h"
#include "ops/sparse/sparse_plan/kernels.h"
#include "primitives/sort/cpu.h"

namespace voxops::ops::sparse::sparse_plan {
namespace {

// Writes the keys of the outputs that read a site, as if they were inputs, and returns the end.
uint64_t* name_readers(const Lattice& lattice, const SiteReader& sites, int64_t row,
                       uint64_t* keys) {
  sites.checked_key(row);
  keys[0] = sites.at(row, 0) * lattice.cells;
  int64_t count = 1;
  uint64_t pitch = 1;
  for (int i = lattice.rank - 1; i >= 0 && count > 0; --i) {
    // Copies the keys so far for each further reader, and moves the originals to the first.
    const int64_t originals = std::exchange(count, 0);
    uint64_t first = 0;
    lattice.axes[i].for_each_reader(sites.at(row, 1 + i), [&](int64_t output) {
      const uint64_t step = output * pitch - first;
      for (int64_t k = 0; k < originals; ++k) keys[count + k] = keys[k] + step;
      if (count == 0) first = step;
      count += originals;
    });
    pitch *= lattice.axes[i].padded.value();
  }
  return keys + count;
}

}  // namespace

void sites_on_cpu(const Lattice& lattice, const ConstTable& inputs, const NewSites& to,
                  const Check& check, const Context& context) {
  using namespace primitives::sort;
  const SiteReader sites(inputs, lattice, Side::kInputs, check);
  const Pieces tiles{sites.rows(), std::max<int64_t>(4096 / lattice.reach, 1)};
  const cpu::Team team(context, sites.rows() * (16 + lattice.reach));
  const Scratch<uint64_t> named(context, std::min<int64_t>(team.size(), tiles.count()),
                                tiles.step * lattice.reach);
  Scratch<uint64_t> keys(context, sites.rows() * lattice.reach);
  std::atomic<int64_t> count = 0;
  std::atomic<uint64_t> used_bits = 0;
  team.for_each(tiles.count(), [&](int64_t tile, int thread) {
    uint64_t *first = named.row(thread), *last = first;
    for (int64_t row = tiles[tile].begin; row < tiles[tile].end; ++row) {
      last = name_readers(lattice, sites, row, last);
    }
    used_bits |= std::reduce(first, last, uint64_t{0}, std::bit_or());
    std::copy(first, last, keys.data() + count.fetch_add(last - first));
  });
  radix_sort(keys, count, used_bits, context);

  const uint64_t* sorted = keys.data();
  const auto write_site = [&](int64_t site, Range run) {
    if (site >= to.room) return;
    lattice.write_site(static_cast<int64_t>(sorted[run.begin]),
                       to.coords + site * (1 + lattice.rank));
  };
  *to.total = for_each_run(
      count, [sorted](int64_t i) { return sorted[i] != sorted[i - 1]; }, write_site, context);
}

}  // namespace voxops::ops::sparse::sparse_plan
