// A box with a grid of cells laid over it. The CPU and CUDA share its arithmetic.
#pragma once

#include <array>
#include <cstdint>

#include "geometry/boxes/box.h"

namespace voxops::ops::pooling::roiaware_pool3d {

template <class R>
class GriddedBox {
 public:
  GriddedBox() = default;
  constexpr GriddedBox(const geometry::boxes::Box<R>& box, const std::array<int64_t, 3>& grid)
      : box_(box),
        x_(2 * box.half_length, grid[0]),
        y_(2 * box.half_width, grid[1]),
        z_(box.highest - box.lowest, grid[2]) {}

  constexpr const geometry::boxes::Box<R>& box() const { return box_; }

  // Of a point that is inside.
  constexpr int64_t cell_of(const std::array<R, 3>& point) const {
    const R dx = point[0] - box_.origin[0], dy = point[1] - box_.origin[1];
    const int64_t x = x_.step_at(dx * box_.cos + dy * box_.sin + box_.half_length);
    const int64_t y = y_.step_at(dy * box_.cos - dx * box_.sin + box_.half_width);
    const int64_t z = z_.step_at(point[2] - box_.origin[2] - box_.lowest);
    return (x * y_.steps + y) * z_.steps + z;
  }

 private:
  struct Axis {
    Axis() = default;
    constexpr Axis(R side, int64_t steps)
        : steps(steps), end(static_cast<R>(steps)), step(side / end) {}

    // A side of zero or infinite length may give NaN, which becomes the first step.
    constexpr int64_t step_at(R offset) const {
      const R ratio = offset / step, place = ratio > 0 ? ratio : 0;
      const auto whole = static_cast<int64_t>(place < end ? place : end);
      return whole < steps ? whole : steps - 1;
    }

    int64_t steps;
    R end;
    R step;
  };

  geometry::boxes::Box<R> box_;
  Axis x_;
  Axis y_;
  Axis z_;
};

}  // namespace voxops::ops::pooling::roiaware_pool3d
