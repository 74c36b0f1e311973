// The cells around one centre, as lines along x. The CPU and CUDA share its walk.
#pragma once

#include <array>
#include <cstdint>

#include "ops/points/voxel_query/kernels.h"

namespace voxops::ops::points::voxel_query {

template <class R, class Index>
class Window {
 public:
  constexpr Window(const Query& query, const std::array<R, 3>& centre,
                   const std::array<int64_t, 4>& cell)
      : query_(query),
        centre_(centre),
        limit_(static_cast<R>(query.around.radius) * static_cast<R>(query.around.radius)) {
    const Range b = clip(cell[0], 0, query.table_shape[0]);
    const Range z = clip(cell[1], query.around.reach[0], query.table_shape[1]);
    const Range y = clip(cell[2], query.around.reach[1], query.table_shape[2]);
    const Range x = clip(cell[3], query.around.reach[2], query.table_shape[3]);
    const std::array<int64_t, 4>& strides = query.table_strides;
    first_ =
        b.begin * strides[0] + z.begin * strides[1] + y.begin * strides[2] + x.begin * strides[3];
    lines_ = static_cast<uint32_t>(b.size() * z.size() * y.size());
    per_plane_ = static_cast<uint32_t>(y.size());
    length_ = x.size();
  }

  constexpr uint32_t lines() const { return lines_; }

  // Calls `visit(row)` for each of a line's points that is near. `point_at(row)` reads one.
  template <class PointAt, class Visit>
  constexpr void scan(uint32_t line, const PointAt& point_at, const Visit& visit) const {
    const std::array<int64_t, 4>& strides = query_.table_strides;
    int64_t offset = first_ + line / per_plane_ * strides[1] + line % per_plane_ * strides[2];
    for (int64_t x = 0; x < length_; ++x, offset += strides[3]) {
      const int64_t row = static_cast<const Index*>(query_.table)[offset];
      if (static_cast<uint64_t>(row) >= static_cast<uint64_t>(query_.points.rows())) continue;
      const std::array<R, 3> point = point_at(row);
      const R dx = point[0] - centre_[0], dy = point[1] - centre_[1], dz = point[2] - centre_[2];
      if (dx * dx + dy * dy + dz * dz <= limit_) visit(row);
    }
  }

 private:
  static constexpr Range clip(int64_t middle, int64_t reach, int64_t size) {
    if (middle < -reach || middle >= size + reach) return {0, 0};
    return {middle > reach ? middle - reach : 0, middle + reach < size ? middle + reach + 1 : size};
  }

  const Query& query_;
  std::array<R, 3> centre_;
  R limit_;
  int64_t first_;
  uint32_t lines_;
  uint32_t per_plane_;
  int64_t length_;
};

}  // namespace voxops::ops::points::voxel_query
