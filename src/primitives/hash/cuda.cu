#include "primitives/hash/cuda.h"

#include <bit>

#include "cuda/launch.h"

namespace voxops::primitives::hash {
namespace {

using namespace cuda;
using Word = DeviceTable::Word;

__global__ void clear_slots(DeviceTable table) {
  for_each_item(table.size(),
                [&](int64_t i) { table.slots[i] = {DeviceTable::kEmpty, DeviceTable::kEmpty}; });
}

__global__ void insert_keys(DeviceTable table, const int64_t* keys, int64_t count) {
  for_each_item(count, [&](int64_t index) {
    if (keys[index] < 0) return;
    const auto key = static_cast<Word>(keys[index]);
    for (int64_t i = home_of(keys[index], table.bits);; i = table.after(i)) {
      const Word before = atomicCAS(&table.slots[i].key, DeviceTable::kEmpty, key);
      if (before != DeviceTable::kEmpty && before != key) continue;
      atomicMin(&table.slots[i].index, static_cast<Word>(index));
      return;
    }
  });
}

}  // namespace

// Less than half full, so that every probe ends, and soon.
CudaHashTable::CudaHashTable(const int64_t* keys, int64_t count, const Context& context)
    : bits_(std::bit_width(static_cast<uint64_t>(2 * count + 1))),
      slots_(context, int64_t{1} << bits_) {
  launch(context, clear_slots, blocks_for(on_device().size()), on_device());
  launch(context, insert_keys, blocks_for(count), on_device(), keys, count);
}

}  // namespace voxops::primitives::hash
