// Sort by key on CUDA: a stable radix sort of the items 0 to n - 1.
#pragma once

#include <cstdint>

#include "base/scratch.h"
#include "cuda/launch.h"

namespace voxops::primitives::sort {

// The first of 0, 1, 2, ... for which `holds` is false. Quick when that is small, as most runs are.
template <class Predicate>
__device__ int64_t gallop(const Predicate& holds) {
  int64_t last = -1, step = 1;
  for (; holds(last + step); step *= 2) last += step;
  for (step /= 2; step > 0; step /= 2) {
    if (holds(last + step)) last += step;
  }
  return last + 1;
}

// The result, as kernels read it. Position i holds item `items[i]`, whose key is `keys[i]`.
template <class Key>
struct SortedPairs {
  const Key* keys;
  const Key* items;
  int64_t count;
  Key dropped;  // the key of dropped items, which come last

  __device__ bool starts_run(int64_t position) const {
    return position < count && keys[position] != dropped &&
           (position == 0 || keys[position - 1] != keys[position]);
  }

  // The upper bound of `key`, from `begin` on.
  __device__ int64_t end_of(Key key, int64_t begin) const {
    return begin + gallop([&](int64_t i) { return begin + i < count && keys[begin + i] <= key; });
  }

  __device__ int64_t end_of_run(int64_t position) const {
    return end_of(keys[position], position + 1);
  }

  __device__ int64_t begin_of_run(int64_t position) const {
    const Key key = keys[position];
    return position -
           gallop([&](int64_t i) { return i < position && keys[position - 1 - i] == key; });
  }
};

template <class Key, class KeyOf>
__global__ void make_pairs(const __grid_constant__ KeyOf key_of, int64_t count, int64_t key_limit,
                           Key* keys, Key* values) {
  cuda::for_each_item(count, [&](int64_t item) {
    const int64_t key = key_of(item);
    keys[item] = static_cast<Key>(key < 0 ? key_limit : key);
    values[item] = static_cast<Key>(item);
  });
}

class SortByKey {
 public:
  // `key_of(item)` runs on the device, and is below `key_limit`. An item whose key is negative is
  // dropped.
  template <class KeyOf>
  SortByKey(int64_t count, int64_t key_limit, const KeyOf& key_of, const Context& context)
      : count_(count),
        key_limit_(key_limit),
        narrow_(cuda::fits_32_bits(std::max(count, key_limit))),
        storage_(context, kParts, count * (narrow_ ? 4 : 8)) {
    if (count == 0) return;
    narrow_ ? sort<uint32_t>(key_of, context) : sort<uint64_t>(key_of, context);
  }

  // Calls `visit(SortedPairs<Key>)`, with an unsigned Key that can hold any item and any key.
  template <class Visit>
  void visit(const Visit& visit) const {
    narrow_ ? visit(sorted<uint32_t>()) : visit(sorted<uint64_t>());
  }

 private:
  enum Part : uint8_t { kKeys, kItems, kSortedKeys, kSortedItems, kParts };

  template <class Key>
  Key* part(Part which) const {
    return reinterpret_cast<Key*>(storage_.row(which));
  }

  template <class Key>
  SortedPairs<Key> sorted() const {
    return {part<Key>(kSortedKeys), part<Key>(kSortedItems), count_, static_cast<Key>(key_limit_)};
  }

  template <class Key, class KeyOf>
  void sort(const KeyOf& key_of, const Context& context) const {
    cuda::launch(context, make_pairs<Key, KeyOf>, cuda::blocks_for(count_), key_of, count_,
                 key_limit_, part<Key>(kKeys), part<Key>(kItems));
    cuda::sort_pairs(context, part<Key>(kKeys), part<Key>(kItems), count_,
                     std::bit_width(static_cast<uint64_t>(key_limit_) | 1), part<Key>(kSortedKeys),
                     part<Key>(kSortedItems));
  }

  int64_t count_;
  int64_t key_limit_;
  bool narrow_;
  Scratch<std::byte> storage_;
};

template <class StartsRun>
__global__ void flag_runs(const __grid_constant__ StartsRun starts_run, int64_t count,
                          uint32_t* flags) {
  cuda::for_each_item(count, [&](int64_t i) { flags[i] = starts_run(i) ? 1 : 0; });
}

// For each of `count` positions, how many runs start there or before. `starts_run(position)` runs
// on the device. There must be fewer than 2^32 runs.
template <class StartsRun>
Scratch<uint32_t> count_runs(int64_t count, const StartsRun& starts_run, const Context& context) {
  Scratch<uint32_t> runs(context, count);
  cuda::launch(context, flag_runs<StartsRun>, cuda::blocks_for(count), starts_run, count,
               runs.data());
  cuda::inclusive_sum(context, runs.data(), count);
  return runs;
}

}  // namespace voxops::primitives::sort
