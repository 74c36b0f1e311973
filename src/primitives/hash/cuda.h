// A hash table on CUDA, from each key of an array to the lowest index that holds it. The layout
// depends on which thread comes first, but what a lookup returns does not.
#pragma once

#include <cstdint>

#include "base/scratch.h"
#include "cuda/platform.h"
#include "primitives/hash/hash.h"

namespace voxops::primitives::hash {

// What a kernel reads: open addressing, with linear probing.
struct DeviceTable {
  using Word = unsigned long long;  // what CUDA's 64-bit atomics take
  static constexpr Word kEmpty = ~Word{0};

  struct alignas(16) Slot {
    Word key;
    Word index;
  };

  Slot* slots;
  int bits;

  constexpr int64_t size() const { return int64_t{1} << bits; }
  constexpr int64_t after(int64_t slot) const { return (slot + 1) & (size() - 1); }

  // Returns -1 for a key that is absent or negative.
  __device__ int64_t find(int64_t key) const {
    for (int64_t i = home_of(key, bits);; i = after(i)) {
      const Slot slot = slots[i];
      if (slot.key == kEmpty) return -1;
      if (slot.key == static_cast<Word>(key)) return static_cast<int64_t>(slot.index);
    }
  }
};

class CudaHashTable {
 public:
  // `keys` is in device memory. Negative ones are skipped.
  CudaHashTable(const int64_t* keys, int64_t count, const Context& context);

  DeviceTable on_device() const { return {slots_.data(), bits_}; }

 private:
  int bits_;
  Scratch<DeviceTable::Slot> slots_;
};

}  // namespace voxops::primitives::hash
