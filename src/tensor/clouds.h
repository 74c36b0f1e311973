// A batch of point clouds, or of lists of queries or boxes, whether dense or stacked.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/divisor.h"
#include "base/range.h"
#include "tensor/table.h"

namespace voxops::inline tensor {

// Rows are counted through the whole batch. On CUDA nobody has checked the offsets, so every answer
// is within bounds whatever they hold.
class Clouds {
 public:
  // (B, N, F).
  explicit Clouds(const ConstView& dense)
      : table_(ConstTable(dense, 2).as_one_batch()),
        count_(dense.shape[0]),
        size_(dense.shape[1]),
        by_size_(size_) {}

  // (N, F), and (B + 1) integers: where each cloud starts, and then N.
  Clouds(const ConstView& stacked, const ConstView& offsets)
      : table_(unbatched(stacked)),
        count_(offsets.shape[0] - 1),
        offsets_(unbatched(offsets).at(0, 0)) {}

  constexpr const ConstTable& table() const { return table_; }
  constexpr int64_t count() const { return count_; }
  constexpr int64_t total() const { return table_.rows(); }

  constexpr Range rows(int64_t cloud) const {
    if (!is_stacked()) return {cloud * size_, (cloud + 1) * size_};
    const int64_t begin = std::clamp<int64_t>(offset(cloud), 0, total());
    return {begin, std::clamp(offset(cloud + 1), begin, total())};
  }

  constexpr int64_t cloud_of(int64_t row) const {
    if (!is_stacked()) return row / by_size_;
    Range clouds{0, count_};
    while (clouds.size() > 1) {
      const int64_t middle = clouds.begin + clouds.size() / 2;
      (offset(middle) <= row ? clouds.begin : clouds.end) = middle;
    }
    return clouds.begin;
  }

  // The index by which results name a cloud's first row. It also stands for no row, so in an empty
  // cloud it is 0, which is never out of range.
  constexpr int64_t first_index(int64_t cloud) const {
    return is_stacked() && rows(cloud).size() > 0 ? rows(cloud).begin : 0;
  }

  // As given: `rows` clamps it.
  constexpr int64_t offset(int64_t cloud) const { return offsets_.index_at(cloud, 0); }

 private:
  constexpr bool is_stacked() const { return offsets_.data != nullptr; }

  ConstTable table_;
  int64_t count_;
  int64_t size_ = 0;  // of each dense cloud
  Divisor by_size_;
  ConstMatrix offsets_{};
};

}  // namespace voxops::inline tensor
