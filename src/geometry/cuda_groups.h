// Shares out queries or regions, so that those of a block can look at their cloud together.
#pragma once

#include <algorithm>

#include "cuda/launch.h"
#include "tensor/clouds.h"

namespace voxops::geometry {

class QueryGroups {
 public:
  // Groups are no larger than the mean cloud's queries, or a block would scan many clouds in turn.
  QueryGroups(const Clouds& queries, int64_t most)
      : size_(
            std::clamp<int64_t>(queries.total() / std::max<int64_t>(queries.count(), 1), 1, most)),
        tasks_(ceil_div(queries.total(), size_)) {}

  constexpr int64_t tasks() const { return tasks_; }

  // Calls `body(cloud, rows)` with the block together. Each row comes once, whatever the offsets.
  template <class Body>
  __device__ __forceinline__ void for_each(const Clouds& queries, const Body& body) const {
    cuda::for_each_task(tasks_, [&](int64_t task) {
      const int64_t end = std::min((task + 1) * size_, queries.total());
      for (Range rows{task * size_, 0}; rows.begin < end; rows.begin = rows.end) {
        const int64_t cloud = queries.cloud_of(rows.begin);
        rows.end = std::clamp(queries.rows(cloud).end, rows.begin + 1, end);
        body(cloud, rows);
      }
    });
  }

 private:
  int64_t size_;
  int64_t tasks_;
};

}  // namespace voxops::geometry
