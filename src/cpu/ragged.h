// Tasks, and their scratch, for a batch whose elements differ in size.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/range.h"
#include "base/scratch.h"
#include "cpu/team.h"

namespace voxops::cpu {

// The pieces of each batch element, numbered one after another.
class RaggedPieces {
 public:
  struct Piece {
    int64_t batch;
    Range items;  // counted within the batch element
  };

  // `cut(batch)` gives that element's `Pieces`.
  template <class Cut>
  RaggedPieces(int64_t batches, const Cut& cut) : cuts_(batches), starts_(batches + 1) {
    for (int64_t batch = 0; batch < batches; ++batch) {
      cuts_[batch] = cut(batch);
      starts_[batch + 1] = starts_[batch] + cuts_[batch].count();
    }
  }

  int64_t count() const { return starts_.back(); }
  Range of(int64_t batch) const { return {starts_[batch], starts_[batch + 1]}; }

  Piece operator[](int64_t piece) const {
    const int64_t batch = std::ranges::upper_bound(starts_, piece) - starts_.begin() - 1;
    return {batch, cuts_[batch][piece - starts_[batch]]};
  }

 private:
  std::vector<Pieces> cuts_;
  std::vector<int64_t> starts_;
};

// A block of `bytes(i)` for each i. Each starts on a cache line, and an empty one is null.
class RaggedScratch {
 public:
  template <class Bytes>
  RaggedScratch(const Context& context, int64_t count, const Bytes& bytes)
      : starts_(starts_of(count, bytes)), blocks_(context, starts_.back()) {}

  std::byte* operator[](int64_t i) const {
    return starts_[i] == starts_[i + 1] ? nullptr : blocks_.data() + starts_[i];
  }

 private:
  template <class Bytes>
  static std::vector<int64_t> starts_of(int64_t count, const Bytes& bytes) {
    std::vector<int64_t> starts(count + 1);
    for (int64_t i = 0; i < count; ++i) starts[i + 1] = starts[i] + round_up(bytes(i), kCacheLine);
    return starts;
  }

  std::vector<int64_t> starts_;
  Scratch<std::byte> blocks_;
};

// At least `bytes(task)` for each task while it runs. Each thread gets room for the largest, unless
// a block for each task takes less, as it does beside one huge task.
class Workspaces {
 public:
  template <class Bytes>
  Workspaces(const Context& context, const Team& team, int64_t tasks, const Bytes& bytes)
      : per_thread_(bytes_per_thread(team, tasks, bytes)),
        blocks_(context, per_thread_ > 0 ? team.size() : tasks,
                [&](int64_t i) { return per_thread_ > 0 ? per_thread_ : bytes(i); }) {}

  std::byte* of(int64_t task, int thread) const { return blocks_[per_thread_ > 0 ? thread : task]; }

 private:
  template <class Bytes>
  static int64_t bytes_per_thread(const Team& team, int64_t tasks, const Bytes& bytes) {
    int64_t largest = 0, sum = 0;
    for (int64_t task = 0; task < tasks; ++task) {
      const int64_t own = bytes(task);
      largest = std::max(largest, own);
      sum += own;
    }
    return largest < sum / team.size() ? largest : 0;
  }

  int64_t per_thread_;  // or zero
  RaggedScratch blocks_;
};

}  // namespace voxops::cpu
