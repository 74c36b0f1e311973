// The k nearest points so far.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "base/backend.h"

namespace voxops::ops::points::knn {

template <class R>
struct Neighbour {
  static constexpr int32_t kMissing = std::numeric_limits<int32_t>::max();

  R distance2;
  int32_t id;

  // False if either is NaN.
  constexpr bool operator<(const Neighbour& other) const {
    return distance2 < other.distance2 || (distance2 == other.distance2 && id < other.id);
  }

  template <class Write>
  VOXOPS_SHARED void report(int64_t rank, const Write& write) const {
    write(rank, std::sqrt(distance2), id == kMissing ? 0 : id);
  }
};

// A heap with the worst on top.
template <class R>
class Nearest {
 public:
  Nearest() = default;
  Nearest(Neighbour<R>* items, int64_t k) : items_(items), k_(k) {
    for (int64_t i = 0; i < k; ++i) at(i) = worst_;
  }

  constexpr const Neighbour<R>& worst() const { return worst_; }

  constexpr void offer(Neighbour<R> candidate) {
    if (!(candidate < worst_)) return;
    replace_top(candidate);
    worst_ = at(0);
  }

  // Empties the heap, with `write(rank, distance, index)`.
  template <class Write>
  void take_all(const Write& write) {
    while (k_ > 0) {
      const Neighbour<R> top = at(0);
      replace_top(at(--k_));
      top.report(k_, write);
    }
  }

 private:
  constexpr Neighbour<R>& at(int64_t i) const { return items_[i]; }

  constexpr void replace_top(Neighbour<R> item) {
    int64_t hole = 0;
    for (int64_t child = 1; child < k_; child = 2 * hole + 1) {
      if (child + 1 < k_ && at(child) < at(child + 1)) ++child;
      if (!(item < at(child))) break;
      at(hole) = at(child);
      hole = child;
    }
    at(hole) = item;
  }

  Neighbour<R>* items_ = nullptr;
  int64_t k_ = 0;
  Neighbour<R> worst_{std::numeric_limits<R>::infinity(), Neighbour<R>::kMissing};
};

}  // namespace voxops::ops::points::knn
