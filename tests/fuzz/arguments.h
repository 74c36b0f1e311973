// Arguments that several operators share. Each draw is a statement of its own, or in braces, so
// that every compiler keeps their order.
#pragma once

#include <algorithm>

#include "base/dtype.h"
#include "tensor/views.h"
#include "trial.h"
#include "voxops/stacked.h"
#include "voxops/voxel_grid.h"

namespace voxops::fuzz {

inline constexpr DType kInt32 = DType::kInt32, kInt64 = DType::kInt64;
inline constexpr Strides kAnyStrides = Strides::kAny, kContiguous = Strides::kContiguous;

// Of points and of boxes, a few of whose sizes are then negative.
inline constexpr Values kPlaces{-0.5, 7.5};

inline Values below(int64_t limit) { return {0, static_cast<double>(limit)}; }

// These saturate.
inline int64_t times(int64_t a, int64_t b, int64_t c = 1) { return capped_product({a, b, c}); }
inline int64_t plus_three(int64_t size) { return std::min(size, kHighest - 3) + 3; }

inline Dims draw_volume(Trial& t) {
  return {t.size(3), t.size(70), t.size(12), t.size(24), t.size(150)};
}

inline VoxelGrid draw_grid(Trial& t) {
  return {t.count(60), t.count(40), t.count(6), t.draw().one_in(2)};
}

inline Dims pooled_shape(int64_t batches, int64_t channels, const VoxelGrid& grid) {
  return grid.keep_z ? Dims{batches, channels, grid.z, grid.y, grid.x}
                     : Dims{batches, channels, grid.y, grid.x};
}

inline ConstView draw_coords(Trial& t, const Dims& shape, const VoxelGrid& grid) {
  const Values values = below(t.draw().among({grid.z, grid.y, grid.x}));
  return t.input(t.index_type(), shape, {0, std::max(values.high, 0.0)});
}

// Points, and the centres or boxes that are looked for among them.
struct Scene {
  Scene(Trial& t, int64_t columns, Reads reads, int64_t point_columns = 3)
      : batches(t.size(3)),
        count(t.size(20000)),
        asked(t.size(1500)),
        dtype(t.float_type()),
        points(t.input(t.type_beside(dtype), {batches, count, point_columns}, kPlaces, reads)),
        others(t.input(t.type_beside(dtype), {batches, asked, columns}, kPlaces, reads)) {}

  int64_t batches;
  int64_t count;
  int64_t asked;
  DType dtype;
  ConstView points;
  ConstView others;
};

inline Stacked draw_stack(Trial& t, DType dtype, int64_t clouds, int64_t rows, int64_t columns) {
  return {t.input(dtype, {rows, columns}, kPlaces, Reads::kSome), t.offsets(clouds, rows)};
}

// The same as a `Scene`, stacked.
struct StackedScene {
  StackedScene(Trial& t, int64_t columns, int64_t point_columns = 3)
      : clouds(t.size(40)),
        count(t.size(20000)),
        asked(t.size(1500)),
        dtype(t.float_type()),
        points(draw_stack(t, t.type_beside(dtype), clouds, count, point_columns)),
        others(draw_stack(t, t.type_beside(dtype), clouds, asked, columns)) {}

  int64_t clouds;
  int64_t count;
  int64_t asked;
  DType dtype;
  Stacked points;
  Stacked others;
};

// A table of `link_sites`, whose entries name some of `rows` rows, or none.
inline ConstView draw_rulebook(Trial& t, int64_t taps, int64_t sites, int64_t rows) {
  return t.input(kInt32, {taps, sites}, {-1, static_cast<double>(rows)}, Reads::kAll, kContiguous);
}

inline ConstView draw_boxes(Trial& t, DType dtype, int64_t count, bool allow_bev) {
  const int64_t columns = allow_bev && t.draw().one_in(2) ? 5 : 7;
  return t.input(dtype, {count, columns}, kPlaces, Reads::kSome);
}

}  // namespace voxops::fuzz
