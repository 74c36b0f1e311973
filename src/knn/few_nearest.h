// `Nearest` for a small k: a sorted list that takes a candidate without a branch to mispredict.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>

#include "knn/nearest.h"

namespace voxops::neighbours {

class FewNearest {
 public:
  static constexpr int64_t kMost = 16;

  explicit FewNearest(int64_t k) : k_(static_cast<int>(k)) {
    std::fill_n(keys_.begin(), k,
                pack({std::numeric_limits<float>::infinity(), Neighbour<float>::kMissing}));
  }

  Neighbour<float> worst() const { return unpack(keys_[k_ - 1]); }

  // Not NaN.
  void offer(Neighbour<float> candidate) {
    uint64_t carried = pack(candidate);
    for (int64_t rank = 0; rank < k_; ++rank) {
      const uint64_t least = std::min(keys_[rank], carried);
      carried ^= keys_[rank] ^ least;
      keys_[rank] = least;
    }
  }

  template <class Write>
  void take_all(const Write& write) const {
    for (int64_t rank = 0; rank < k_; ++rank) unpack(keys_[rank]).report(rank, write);
  }

 private:
  // Floats that are not negative have the order of their bits.
  static uint64_t pack(Neighbour<float> neighbour) {
    return uint64_t{std::bit_cast<uint32_t>(neighbour.square)} << 32 | neighbour.number;
  }
  static Neighbour<float> unpack(uint64_t key) {
    return {std::bit_cast<float>(static_cast<uint32_t>(key >> 32)), static_cast<int32_t>(key)};
  }

  std::array<uint64_t, kMost> keys_;
  int k_;  // of another type than the keys, so that writing them cannot change it
};

}  // namespace voxops::neighbours
