// The host cannot know how many bits the columns use without waiting, so a key is one int64 column
// or two of int32. Stable sorts by those keys, the least significant first, order the rows.
#include <algorithm>

#include "cuda/elements.h"
#include "ops/voxels/unique_voxels/kernels.h"
#include "primitives/sort/cuda.h"

namespace voxops::ops::voxels::unique_voxels {
namespace {

using namespace cuda;
using namespace primitives::sort;

constexpr uint64_t kDropped = uint64_t{1} << 63;

__device__ bool is_dropped(const ConstTable& coords, int64_t row) {
  int64_t signs = 0;
  for (int64_t c = 0; c < coords.columns(); ++c) signs |= Row(coords, 0, row).read_index(c);
  return signs < 0;
}

// Without an `order`, the rows are taken as they come.
__global__ void make_keys(const __grid_constant__ ConstTable coords, Range columns,
                          const uint64_t* order, uint64_t* keys, uint64_t* rows) {
  for_each_item(coords.rows(), [&](int64_t i) {
    const auto row = order == nullptr ? i : static_cast<int64_t>(order[i]);
    uint64_t key = 0;
    for (int64_t c = columns.begin; c < columns.end; ++c) {
      key = key << 31 | static_cast<uint64_t>(Row(coords, 0, row).read_index(c));
    }
    keys[i] = is_dropped(coords, row) ? kDropped : key;
    rows[i] = static_cast<uint64_t>(row);
  });
}

// As a functor, says whether a position starts a voxel.
struct SortedRows {
  ConstTable coords;
  const uint64_t* keys;
  const uint64_t* order;

  __device__ auto row(int64_t position) const {
    return Row(coords, 0, static_cast<int64_t>(order[position]));
  }

  __device__ bool operator()(int64_t position) const {
    if (keys[position] == kDropped || position == 0) return keys[position] != kDropped;
    bool differs = false;
    for (int64_t c = 0; c < coords.columns(); ++c) {
      differs |= row(position).read_index(c) != row(position - 1).read_index(c);
    }
    return differs;
  }
};

__global__ void write_voxels(const __grid_constant__ SortedRows sorted, const uint32_t* runs,
                             Results to) {
  const int64_t count = sorted.coords.rows(), columns = sorted.coords.columns();
  for_each_item(count, [&](int64_t i) {
    if (i == count - 1) *to.total = runs[i];
    const int64_t voxel = sorted.keys[i] == kDropped ? -1 : int64_t{runs[i]} - 1;
    to.inverse[sorted.order[i]] = voxel;
    if (voxel < 0 || (i > 0 && runs[i - 1] == runs[i])) return;
    to.counts[voxel] = gallop([&](int64_t step) {
      return i + step < count && runs[i + step] == runs[i] && sorted.keys[i + step] != kDropped;
    });
    for (int64_t c = 0; c < columns; ++c) {
      to.voxels[voxel * columns + c] = sorted.row(i).read_index(c);
    }
  });
}

}  // namespace

void unique_on_cuda(const ConstTable& coords, const Results& results, const Context& context) {
  const int64_t count = coords.rows(), per_key = coords.dtype() == DType::kInt32 ? 2 : 1;
  const Scratch<uint64_t> keys(context, 2, count), rows(context, 2, count);
  int64_t end = coords.columns();
  do {
    const Range columns{std::max<int64_t>(end - per_key, 0), end};
    const uint64_t* order = end == coords.columns() ? nullptr : rows.row(1);
    launch(context, make_keys, blocks_for(count), coords, columns, order, keys.row(0), rows.row(0));
    sort_pairs(context, keys.row(0), rows.row(0), count, 64, keys.row(1), rows.row(1));
    end = columns.begin;
  } while (end > 0);
  const SortedRows sorted{coords, keys.row(1), rows.row(1)};
  const Scratch<uint32_t> runs = count_runs(count, sorted, context);
  launch(context, write_voxels, blocks_for(count), sorted, runs.data(), results);
}

}  // namespace voxops::ops::voxels::unique_voxels
