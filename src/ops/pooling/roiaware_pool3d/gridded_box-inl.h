// A box with a grid of cells laid over it, and the one way to find a point's cell.
#if defined(VOXOPS_ROIAWARE_POOL3D_GRIDDED_BOX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_ROIAWARE_POOL3D_GRIDDED_BOX_INL_H
#undef VOXOPS_ROIAWARE_POOL3D_GRIDDED_BOX_INL_H
#else
#define VOXOPS_ROIAWARE_POOL3D_GRIDDED_BOX_INL_H
#endif

#include <array>
#include <cstdint>

#include "geometry/boxes/inside-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::roiaware_pool3d::HWY_NAMESPACE {

using namespace geometry::boxes::HWY_NAMESPACE;

template <class R>
struct GriddedBox {
  GriddedBox() = default;
  HWY_INLINE GriddedBox(const Box<R>& box, const std::array<int32_t, 3>& grid)
      : box(box),
        grid(grid),
        steps{2 * box.half_length / static_cast<R>(grid[0]),
              2 * box.half_width / static_cast<R>(grid[1]),
              (box.highest - box.lowest) / static_cast<R>(grid[2])} {}

  // Of points that are inside.
  template <class D>
  HWY_INLINE auto cell_of(D d, const Triple<D>& point) const {
    const Int32s<D> ints;
    const Triple<D> local = in_frame_of(d, box, point);
    const Triple<D> offsets{local[0] + hn::Set(d, box.half_length),
                            local[1] + hn::Set(d, box.half_width),
                            local[2] - hn::Set(d, box.lowest)};
    auto cell = hn::Zero(ints);
    for (int axis = 0; axis < 3; ++axis) {
      // A side of zero or infinite length may give NaN, which becomes the first cell.
      const auto ratio = offsets[axis] / hn::Set(d, steps[axis]);
      const auto place = hn::Min(hn::IfThenElseZero(hn::Gt(ratio, hn::Zero(d)), ratio),
                                 hn::Set(d, static_cast<R>(grid[axis])));
      cell = cell * hn::Set(ints, grid[axis]) +
             hn::Min(to_int32(d, place), hn::Set(ints, grid[axis] - 1));
    }
    return cell;
  }

  Box<R> box;
  std::array<int32_t, 3> grid;
  std::array<R, 3> steps;  // a cell's sides
};

}  // namespace voxops::ops::pooling::roiaware_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
