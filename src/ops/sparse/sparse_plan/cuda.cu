// New sites are sorted, and the repeats dropped. Each tap of each output then looks its input up in
// a hash table.
#include "ops/sparse/sparse_plan/kernels.h"

#include <array>

#include "cuda/elements.h"
#include "primitives/hash/cuda.h"
#include "primitives/sort/cuda.h"

namespace voxops::ops::sparse::sparse_plan {
namespace {

using namespace cuda;
using namespace primitives::sort;

__device__ int64_t key_in_row(const Lattice& lattice, Side side, const ConstTable& coords,
                              int64_t row) {
  return lattice.key_of(side, [&](int column) { return Row(coords, 0, row).read_index(column); });
}

// Each input has a slot for every output that could read it. Gives that output's key, or -1.
struct KeyOfReader {
  Lattice lattice;
  ConstTable inputs;
  std::array<Divisor, kMaxAxes> reaches;
  Divisor slots;

  __device__ int64_t operator()(int64_t item) const {
    const int64_t row = item / slots;
    if (key_in_row(lattice, Side::kInputs, inputs, row) < 0) return -1;
    const Row site(inputs, 0, row);
    int64_t key = site.read_index(0), slot = item % slots;
    for (int i = 0; i < lattice.rank; ++i) {
      int64_t skip = slot % reaches[i], reader = -1;
      lattice.axes[i].for_each_reader(site.read_index(1 + i), [&](int64_t output) {
        if (skip-- == 0) reader = output;
      });
      if (reader < 0) return -1;
      key = key * lattice.axes[i].padded.value() + reader;
      slot = slot / reaches[i];
    }
    return key;
  }
};

template <class Key>
struct StartsRun {
  SortedPairs<Key> sorted;

  __device__ bool operator()(int64_t position) const { return sorted.starts_run(position); }
};

template <class Key>
__global__ void write_sites(const __grid_constant__ Lattice lattice, SortedPairs<Key> sorted,
                            const uint32_t* runs, NewSites to) {
  for_each_item(sorted.count, [&](int64_t i) {
    if (i == sorted.count - 1) *to.total = runs[i];
    if (!sorted.starts_run(i) || runs[i] > to.room) return;
    lattice.write_site(static_cast<int64_t>(sorted.keys[i]),
                       to.coords + (int64_t{runs[i]} - 1) * (1 + lattice.rank));
  });
}

__global__ void make_keys(const __grid_constant__ Lattice lattice,
                          const __grid_constant__ ConstTable inputs, int64_t* keys) {
  for_each_item(inputs.rows(),
                [&](int64_t row) { keys[row] = key_in_row(lattice, Side::kInputs, inputs, row); });
}

__global__ void clear_targets(int32_t* targets, int64_t count) {
  for_each_item(count, [&](int64_t i) { targets[i] = -1; });
}

// A thread takes an entry of `sources`.
__global__ void look_up_taps(const __grid_constant__ Lattice lattice,
                             const __grid_constant__ Links links, Divisor outputs,
                             primitives::hash::DeviceTable inputs) {
  for_each_item(lattice.taps * links.outputs.rows(), [&](int64_t entry) {
    const int64_t tap = entry / outputs, output = entry % outputs;
    const int64_t corner = key_in_row(lattice, Side::kOutputs, links.outputs, output);
    const int64_t input = corner < 0 ? -1 : inputs.find(corner + lattice.offset_of(tap));
    links.sources[entry] = static_cast<int32_t>(input);
    if (input < 0 || links.targets == nullptr) return;
    store_relaxed(links.targets + tap * links.inputs.rows() + input, static_cast<int32_t>(output));
  });
}

}  // namespace

void sites_on_cuda(const Lattice& lattice, const ConstTable& inputs, const NewSites& to,
                   const Context& context) {
  KeyOfReader key_of{lattice, inputs, {}, Divisor(lattice.reach)};
  for (int i = 0; i < lattice.rank; ++i) key_of.reaches[i] = Divisor(lattice.axes[i].reach);
  SortByKey(inputs.rows() * lattice.reach, lattice.samples * lattice.cells, key_of, context)
      .visit([&]<class Key>(const SortedPairs<Key>& sorted) {
        const Scratch<uint32_t> runs = count_runs(sorted.count, StartsRun<Key>{sorted}, context);
        launch(context, write_sites<Key>, blocks_for(sorted.count), lattice, sorted, runs.data(),
               to);
      });
}

void link_on_cuda(const Lattice& lattice, const Links& links, const Context& context) {
  const int64_t inputs = links.inputs.rows(), outputs = links.outputs.rows();
  const Scratch<int64_t> keys(context, inputs);
  launch(context, make_keys, blocks_for(inputs), lattice, links.inputs, keys.data());
  const primitives::hash::CudaHashTable table(keys.data(), inputs, context);
  const int64_t targets = links.targets == nullptr ? 0 : lattice.taps * inputs;
  launch(context, clear_targets, blocks_for(targets), links.targets, targets);
  launch(context, look_up_taps, blocks_for(lattice.taps * outputs), lattice, links,
         Divisor(outputs), table.on_device());
}

}  // namespace voxops::ops::sparse::sparse_plan
