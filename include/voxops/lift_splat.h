// Camera features to a grid: `voxel_pool` of depth × features, without forming that product.
//
//   coords    (B, cams, D, H, W, 3)   int32 or int64 (x, y, z): the voxel of each frustum point
//   depth     (B, cams, D, H, W)      any float type
//   features  (B, cams, C, H, W)      depth's type
//   output    (B, C, ...)             a cell for each row of `by_cell`; fastest channels-last
//
// Within a batch element, points count through (cams, D, H, W) and pixels through (cams, H, W).
// It has fewer than 2^31 - 1 points, pixels and cells. All but the patterns and `grad_depth`, which
// are contiguous, may have any strides.
#pragma once

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"
#include "voxops/voxel_pool.h"

namespace voxops {

// A sparse pattern in CSR form, with a nonzero for each point: cells by pixels, or its transpose.
// Row k is the entries from `ends[k - 1]`, or 0, up to `ends[k]`. An entry is (point, column). One
// with either out of range is skipped, so no value here can do harm.
template <class Void>
struct BasicPointLists {
  BasicView<Void> ends;     // (B, ...) int32
  BasicView<Void> entries;  // (B, ..., 2) int32, one for each point
};

using PointLists = BasicPointLists<void>;
using ConstPointLists = BasicPointLists<const void>;

// Fills the pattern and its transpose, each row in point order. A point outside the grid comes
// after the last row of `by_cell`, and has the column -1 in `by_pixel`.
void splat_plan(const ConstView& coords, const VoxelGrid& grid, const PointLists& by_cell,
                const PointLists& by_pixel, const Context& context = {});

// COO to CSR, for points that form no frustum. Both inputs are (B, N), int32 or int64. Point i goes
// in row `owners[i]`, if there is one, with the column `partners[i]`.
void list_points(const ConstView& owners, const ConstView& partners, const PointLists& lists,
                 const Context& context = {});

// output[cell] is the sum of depth[point] * features[pixel] over the cell's row, in order.
void lift_splat(const ConstView& depth, const ConstView& features, const ConstPointLists& by_cell,
                const View& output, const Context& context = {});

// Overwrites the gradients that are given.
void lift_splat_backward(const ConstView& grad_output, const ConstView& depth,
                         const ConstView& features, const ConstPointLists& by_pixel,
                         const std::optional<View>& grad_depth,
                         const std::optional<View>& grad_features, const Context& context = {});

}  // namespace voxops
