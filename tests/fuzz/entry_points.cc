// Each draw is a statement of its own, or in braces, so that every compiler keeps their order.
#include "entry_points.h"

#include <algorithm>
#include <array>

#include "runtime/dtype.h"
#include "runtime/table.h"
#include "voxops/adaptive_max_pool3d.h"
#include "voxops/ball_query.h"
#include "voxops/box_iou.h"
#include "voxops/furthest_point_sample.h"
#include "voxops/grid_sample3d.h"
#include "voxops/group_points.h"
#include "voxops/knn.h"
#include "voxops/lift_splat.h"
#include "voxops/nms_bev.h"
#include "voxops/points_in_boxes.h"
#include "voxops/roipoint_pool3d.h"
#include "voxops/voxel_pool.h"
#include "voxops/voxelize.h"

namespace voxops::fuzz {
namespace {

constexpr DType kInt32 = DType::kInt32, kInt64 = DType::kInt64;
constexpr Strides kAnyStrides = Strides::kAny, kContiguous = Strides::kContiguous;

// Of points and of boxes, a few of whose sizes are then negative.
constexpr Values kPlaces{-0.5, 7.5};

Values below(int64_t limit) { return {0, static_cast<double>(limit)}; }

// These saturate.
int64_t times(int64_t a, int64_t b, int64_t c = 1) { return per_batch({1, a, b, c}); }
int64_t plus_three(int64_t size) { return std::min(size, kHighest - 3) + 3; }

Dims draw_volume(Trial& t) { return {t.size(3), t.size(70), t.size(12), t.size(24), t.size(150)}; }

void call_adaptive_max_pool3d(Trial& t) {
  const Dims shape = draw_volume(t), pooled{shape[0], shape[1], t.size(6), t.size(9), t.size(40)};
  const auto input = t.input(t.float_type(), shape);
  const auto output = t.output(input.dtype, pooled), indices = t.output(kInt64, pooled);
  t.call([&](const Context& c) { adaptive_max_pool3d(input, output, indices, c); });
}

void call_adaptive_max_pool3d_backward(Trial& t) {
  const bool in_place = t.draw().one_in(8);
  const Dims shape = draw_volume(t);
  const Dims pooled = in_place ? shape : Dims{shape[0], shape[1], t.size(6), t.size(9), t.size(40)};
  const auto indices = t.input(t.index_type(), pooled, below(times(shape[2], shape[3], shape[4])));
  const auto grad = t.input(t.float_type(), pooled);
  const auto to = in_place ? t.overwrite_last_input() : t.output(grad.dtype, shape, kAnyStrides);
  t.call([&](const Context& c) { adaptive_max_pool3d_backward(grad, indices, to, c); });
}

template <bool kBackward>
void call_grid_sample3d(Trial& t) {
  const Sampling sampling{t.option(Interpolation::kCubic), t.option(Padding::kReflection),
                          t.draw().one_in(2)};
  const Dims shape = draw_volume(t), samples{shape[0], t.size(6), t.size(9), t.size(300), 3};
  const Dims sampled{shape[0], shape[1], samples[1], samples[2], samples[3]};
  const DType dtype = t.float_type(), grid_type = t.type_beside(dtype);
  const double reach = t.draw().among({1.0, 1.25, 4.0});
  const auto input = t.input(dtype, shape, {}, Reads::kSome);
  const auto grid = t.input(grid_type, samples, {-reach, reach});
  if (!kBackward) {
    const auto output = t.output(dtype, sampled, kAnyStrides);
    return t.call([&](const Context& c) { grid_sample3d(input, grid, sampling, output, c); });
  }
  const auto grad = t.input(dtype, sampled);
  const auto grad_input = t.optional_output(dtype, shape, kAnyStrides);
  const auto grad_grid = t.optional_output(grid_type, samples, kAnyStrides);
  t.call([&](const Context& c) {
    grid_sample3d_backward(grad, input, grid, sampling, grad_input, grad_grid, c);
  });
}

VoxelGrid draw_grid(Trial& t) { return {t.count(60), t.count(40), t.count(6), t.draw().one_in(2)}; }

Dims pooled_shape(int64_t batches, int64_t channels, const VoxelGrid& grid) {
  return grid.keep_z ? Dims{batches, channels, grid.z, grid.y, grid.x}
                     : Dims{batches, channels, grid.y, grid.x};
}

ConstView draw_coords(Trial& t, const Dims& shape, const VoxelGrid& grid) {
  const Values values = below(t.draw().among({grid.z, grid.y, grid.x}));
  return t.input(t.index_type(), shape, {0, std::max(values.high, 0.0)});
}

template <bool kBackward>
void call_voxel_pool(Trial& t) {
  const VoxelGrid grid = draw_grid(t);
  const int64_t batches = t.size(3), rows = t.size(8), columns = t.size(2000),
                channels = t.size(90);
  const auto rows_of = [&](int64_t width) {
    return t.draw().one_in(2) ? Dims{batches, rows, columns, width}
                              : Dims{batches, times(rows, columns), width};
  };
  const auto coords = draw_coords(t, rows_of(3), grid);
  const DType dtype = t.float_type();
  const Dims pooled = pooled_shape(batches, channels, grid);
  if (kBackward) {
    const auto grad = t.input(dtype, pooled, {}, Reads::kSome);
    const auto to = t.output(dtype, rows_of(channels));
    return t.call([&](const Context& c) { voxel_pool_backward(grad, coords, grid, to, c); });
  }
  const auto features = t.input(dtype, rows_of(channels));
  const auto output = t.output(dtype, pooled, kAnyStrides);
  t.call([&](const Context& c) { voxel_pool(coords, features, grid, output, c); });
}

Dims draw_frustum(Trial& t) { return {t.size(3), t.size(6), t.size(40), t.size(16), t.size(44)}; }

PointLists empty_lists(Trial& t, int64_t batches, int64_t lists, int64_t points) {
  return {t.output(kInt32, {batches, lists}), t.output(kInt32, {batches, points, 2})};
}

void call_splat_plan(Trial& t) {
  const VoxelGrid grid = draw_grid(t);
  const Dims rig = draw_frustum(t);
  const auto coords = draw_coords(t, {rig[0], rig[1], rig[2], rig[3], rig[4], 3}, grid);
  const auto by_cell = empty_lists(t, rig[0], per_batch(pooled_shape(1, 1, grid)), per_batch(rig));
  const auto by_pixel = empty_lists(t, rig[0], times(rig[1], rig[3], rig[4]), per_batch(rig));
  t.call([&](const Context& c) { splat_plan(coords, grid, by_cell, by_pixel, c); });
}

void call_list_points(Trial& t) {
  const int64_t batches = t.size(4), points = t.size(40000), count = t.size(3000);
  const auto owners = t.input(t.index_type(), {batches, points}, below(count));
  const auto partners = t.input(t.index_type(), {batches, points}, below(100));
  const auto lists = empty_lists(t, batches, count, points);
  t.call([&](const Context& c) { list_points(owners, partners, lists, c); });
}

template <bool kBackward>
void call_lift_splat(Trial& t) {
  const Dims rig = draw_frustum(t), maps{rig[0], rig[1], t.size(150), rig[3], rig[4]};
  const Dims pooled = pooled_shape(rig[0], maps[2], draw_grid(t));
  const int64_t points = per_batch(rig), pixels = times(rig[1], rig[3], rig[4]);
  const int64_t cells = times(pooled[2], pooled[3], pooled.rank() == 5 ? pooled[4] : 1);
  const DType dtype = t.float_type();
  const auto depth = t.input(dtype, rig), features = t.input(dtype, maps, {}, Reads::kSome);
  const Values entries = below(t.draw().among({points, pixels, std::max<int64_t>(cells, 0)}));
  const ConstPointLists lists{
      t.input(kInt32, {rig[0], kBackward ? pixels : cells}, below(points), Reads::kAll,
              kContiguous),
      t.input(kInt32, {rig[0], points, 2}, entries, Reads::kAll, kContiguous)};
  if (!kBackward) {
    const auto output = t.output(dtype, pooled, kAnyStrides);
    return t.call([&](const Context& c) { lift_splat(depth, features, lists, output, c); });
  }
  const auto grad = t.input(dtype, pooled, {}, Reads::kSome);
  const auto grad_depth = t.optional_output(dtype, rig, kContiguous);
  const auto grad_features = t.optional_output(dtype, maps, kAnyStrides);
  if (grad_depth) t.let_tasks_collide();
  t.call([&](const Context& c) {
    lift_splat_backward(grad, depth, features, lists, grad_depth, grad_features, c);
  });
}

// Points, and the centres or boxes that are looked for among them.
struct Scene {
  Scene(Trial& t, int64_t columns, Reads reads)
      : batches(t.size(3)),
        count(t.size(20000)),
        asked(t.size(1500)),
        dtype(t.float_type()),
        points(t.input(t.type_beside(dtype), {batches, count, 3}, kPlaces, reads)),
        others(t.input(t.type_beside(dtype), {batches, asked, columns}, kPlaces, reads)) {}

  int64_t batches;
  int64_t count;
  int64_t asked;
  DType dtype;
  ConstView points;
  ConstView others;
};

void call_roipoint_pool3d(Trial& t) {
  const Scene s(t, 7, Reads::kSome);
  const BoxOrigin origin = t.option(BoxOrigin::kCenter);
  const int64_t slots = t.size(100), channels = t.size(40);
  const auto features = t.input(s.dtype, {s.batches, s.count, channels}, {}, Reads::kSome);
  const auto pooled = t.output(s.dtype, {s.batches, s.asked, slots, plus_three(channels)});
  const auto counts = t.output(kInt64, {s.batches, s.asked});
  const auto indices = t.output(kInt64, {s.batches, s.asked, slots});
  t.call([&](const Context& c) {
    roipoint_pool3d(s.points, features, s.others, origin, pooled, counts, indices, c);
  });
}

void call_roipoint_pool3d_backward(Trial& t) {
  const Dims slots{t.size(3), t.size(100), t.size(100)};
  const int64_t points = t.size(20000), channels = t.size(70);
  const DType dtype = t.float_type();
  const auto grad = t.input(dtype, {slots[0], slots[1], slots[2], plus_three(channels)});
  const auto indices = t.input(t.index_type(), slots, {-1.5, static_cast<double>(points)});
  const auto for_points =
      t.optional_output(t.type_beside(dtype), {slots[0], points, 3}, kAnyStrides);
  const auto for_features = t.optional_output(dtype, {slots[0], points, channels}, kAnyStrides);
  t.call([&](const Context& c) {
    roipoint_pool3d_backward(grad, indices, for_points, for_features, c);
  });
}

void call_ball_query(Trial& t) {
  const Scene s(t, 3, Reads::kSome);
  const double inner = t.number({0, 0, 0.25}), outer = t.number({1, 0.25, 3, 20});
  const auto indices = t.output(kInt64, {s.batches, s.asked, t.size(300)});
  const auto counts = t.output(kInt64, {s.batches, s.asked});
  t.call(
      [&](const Context& c) { ball_query(s.points, s.others, inner, outer, indices, counts, c); });
}

void call_knn(Trial& t) {
  const Scene s(t, 3, Reads::kSome);
  const Dims shape{s.batches, s.asked, t.size(100)};
  const auto distances = t.output(s.points.dtype, shape), indices = t.output(kInt64, shape);
  t.call([&](const Context& c) { knn(s.points, s.others, distances, indices, c); });
}

template <bool kMask>
void call_points_in_boxes(Trial& t) {
  const Scene s(t, 7, Reads::kSome);
  const BoxOrigin origin = t.option(BoxOrigin::kCenter);
  const auto output = kMask ? t.output(DType::kBool, {s.batches, s.count, s.asked})
                            : t.output(kInt64, {s.batches, s.count});
  const auto find = kMask ? points_in_boxes_mask : points_in_boxes;
  t.call([&](const Context& c) { find(s.points, s.others, origin, output, c); });
}

template <bool kByDistances>
void call_furthest_point_sample(Trial& t) {
  const int64_t batches = t.size(24), points = t.size(kByDistances ? 300 : 6000);
  const auto source =
      t.input(t.float_type(), {batches, points, kByDistances ? points : 3}, kPlaces, Reads::kSome);
  const auto samples = t.output(kInt64, {batches, t.size(300)});
  const auto sample = kByDistances ? furthest_point_sample_by_distances : furthest_point_sample;
  t.call([&](const Context& c) { sample(source, samples, c); });
}

template <bool kBackward>
void call_group_points(Trial& t) {
  const Dims shape{t.size(3), t.size(90), t.size(5000)}, grouped{shape[0], shape[1], t.size(9000)};
  const auto indices = t.input(t.index_type(), {shape[0], grouped[2]}, below(shape[2]));
  const auto from = t.input(t.float_type(), kBackward ? grouped : shape, {}, Reads::kSome);
  const auto to = t.output(from.dtype, kBackward ? shape : grouped, kAnyStrides);
  const auto group = kBackward ? group_points_backward : group_points;
  t.call([&](const Context& c) { group(from, indices, to, c); });
}

template <bool kBackward>
void call_interpolate_points(Trial& t) {
  const Dims shape{t.size(3), t.size(90), t.size(3000)}, terms{shape[0], t.size(5000), t.size(20)};
  const Dims blended{shape[0], shape[1], terms[1]};
  const DType dtype = t.float_type();
  const auto features = t.input(dtype, shape, {}, Reads::kSome);
  const auto indices = t.input(t.index_type(), terms, below(shape[2]));
  const auto weights = t.input(dtype, terms);
  if (!kBackward) {
    const auto to = t.output(dtype, blended, kAnyStrides);
    return t.call([&](const Context& c) { interpolate_points(features, indices, weights, to, c); });
  }
  const auto grad = t.input(dtype, blended);
  const auto grad_features = t.optional_output(dtype, shape, kAnyStrides);
  const auto grad_weights = t.optional_output(dtype, terms, kContiguous);
  t.call([&](const Context& c) {
    interpolate_points_backward(grad, features, indices, weights, grad_features, grad_weights, c);
  });
}

ConstView draw_boxes(Trial& t, DType dtype, int64_t count, bool seen_from_above) {
  const int64_t columns = seen_from_above && t.draw().one_in(2) ? 5 : 7;
  return t.input(dtype, {count, columns}, kPlaces, Reads::kSome);
}

template <bool kFromAbove>
void call_box_iou(Trial& t) {
  const bool aligned = t.draw().one_in(3);
  const int64_t rows = t.size(aligned ? 30000 : 1200), columns = aligned ? rows : t.size(1200);
  const DType dtype = t.float_type();
  const auto a = draw_boxes(t, t.type_beside(dtype), rows, kFromAbove);
  const auto b = draw_boxes(t, t.type_beside(dtype), columns, kFromAbove);
  const auto result =
      t.output(is_half(a.dtype) ? b.dtype : a.dtype, aligned ? Dims{rows} : Dims{rows, columns});
  if (kFromAbove) {
    const OverlapMeasure measure = t.option(OverlapMeasure::kShared);
    return t.call([&](const Context& c) { box_iou_bev(a, b, measure, result, c); });
  }
  const BoxOrigin origin = t.option(BoxOrigin::kCenter);
  t.call([&](const Context& c) { box_iou3d(a, b, origin, result, c); });
}

void call_nms_bev(Trial& t) {
  const int64_t count = t.size(1200);
  const auto boxes = draw_boxes(t, t.float_type(), count, true);
  const auto scores = t.input(t.float_type(), {count}, {}, Reads::kSome);
  const auto labels = t.input(t.index_type(), {count}, below(3), Reads::kSome);
  const double threshold = t.number({0.1, 0, 0.5, 0.7, 1});
  const auto kept = t.output(kInt64, {count}), total = t.output(kInt64, {1});
  t.call([&](const Context& c) { nms_bev(boxes, scores, labels, threshold, kept, total, c); });
}

VoxelSpace draw_space(Trial& t) {
  VoxelSpace space{};
  for (int axis = 0; axis < 3; ++axis) {
    space.size[axis] = t.number({1, 0.1, 4, 1e-4});
    space.lowest[axis] = t.number({0, -1, 2});
    space.highest[axis] = t.number({8, 5, 2.5, 100});
  }
  return space;
}

template <bool kAssign>
void call_voxelizing(Trial& t) {
  const VoxelSpace space = draw_space(t);
  const int64_t count = t.size(60000), columns = plus_three(t.size(4)) - 1;
  const auto points = t.input(t.float_type(), {count, columns}, kPlaces, Reads::kSome);
  if (!kAssign) {
    const auto coords = t.output(kInt64, {count, 3});
    return t.call([&](const Context& c) { voxel_coords(points, space, coords, c); });
  }
  const int64_t voxels = t.size(5000), max_points = t.count(40);
  const VoxelLists lists{t.output(kInt64, {voxels, 3}), t.output(kInt64, {voxels}),
                         t.output(kInt64, {count}), t.output(kInt64, {1})};
  t.call([&](const Context& c) { assign_voxels(points, space, max_points, lists, c); });
}

void call_fill_voxels(Trial& t) {
  const Dims shape{t.size(5000), t.size(40), plus_three(t.size(20)) - 1};
  const int64_t count = t.size(60000);
  const auto points = t.input(t.float_type(), {count, shape[2]});
  Values values = below(times(shape[0], shape[1]));
  values.counting = !t.errs_one_in(2);
  if (!values.counting) t.let_tasks_collide();
  const auto slots = t.input(t.index_type(), {count}, values, Reads::kAll,
                             values.counting ? kContiguous : kAnyStrides);
  const auto voxels = t.output(points.dtype, shape);
  t.call([&](const Context& c) { fill_voxels(points, slots, voxels, c); });
}

constexpr auto kEntryPoints = std::to_array<EntryPoint>({
    {"adaptive_max_pool3d", call_adaptive_max_pool3d},
    {"adaptive_max_pool3d_backward", call_adaptive_max_pool3d_backward},
    {"assign_voxels", call_voxelizing<true>},
    {"ball_query", call_ball_query},
    {"box_iou3d", call_box_iou<false>},
    {"box_iou_bev", call_box_iou<true>},
    {"fill_voxels", call_fill_voxels},
    {"furthest_point_sample", call_furthest_point_sample<false>},
    {"furthest_point_sample_by_distances", call_furthest_point_sample<true>},
    {"grid_sample3d", call_grid_sample3d<false>},
    {"grid_sample3d_backward", call_grid_sample3d<true>},
    {"group_points", call_group_points<false>},
    {"group_points_backward", call_group_points<true>},
    {"interpolate_points", call_interpolate_points<false>},
    {"interpolate_points_backward", call_interpolate_points<true>},
    {"knn", call_knn},
    {"lift_splat", call_lift_splat<false>},
    {"lift_splat_backward", call_lift_splat<true>},
    {"list_points", call_list_points},
    {"nms_bev", call_nms_bev},
    {"points_in_boxes", call_points_in_boxes<false>},
    {"points_in_boxes_mask", call_points_in_boxes<true>},
    {"roipoint_pool3d", call_roipoint_pool3d},
    {"roipoint_pool3d_backward", call_roipoint_pool3d_backward},
    {"splat_plan", call_splat_plan},
    {"voxel_coords", call_voxelizing<false>},
    {"voxel_pool", call_voxel_pool<false>},
    {"voxel_pool_backward", call_voxel_pool<true>},
});

}  // namespace

std::span<const EntryPoint> entry_points() { return kEntryPoints; }

}  // namespace voxops::fuzz
