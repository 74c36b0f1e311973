// The forward pass: a BVH search finds each box's points, and then a task writes one box's rows.
#include "ops/pooling/roipoint_pool3d/kernels.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/scratch.h"
#include "cpu/dense_rows.h"
#include "cpu/isa.h"
#include "cpu/stream.h"
#include "cpu/table_io.h"
#include "cpu/team.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/pooling/roipoint_pool3d/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/first_hits-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::pooling::roipoint_pool3d::HWY_NAMESPACE {
namespace {

using namespace geometry::bvh::HWY_NAMESPACE;

template <class T>
void write_rows(const ConstTable& points, const DenseRows& features, int64_t batch,
                std::span<const int64_t> hits, T* row) {
  constexpr size_t kAhead = 12;
  const T* from = features.first<T>(batch);
  const int64_t stride = features.stride();
  const int64_t channels = features.columns();
  for (size_t i = 0; i < hits.size(); ++i, row += 3 + channels) {
    if (i + kAhead < hits.size()) {
      prefetch(from + hits[i + kAhead] * stride, std::min<int64_t>(channels, 256));
      prefetch(static_cast<const std::byte*>(points.at(batch, hits[i + kAhead]).data));
    }
    const auto xyz = read_row<Real<T>, 3>(points, batch, hits[i]);
    for (int axis = 0; axis < 3; ++axis) store_one(xyz[axis], row + axis);
    copy_row(from + hits[i] * stride, channels, row + 3);
  }
}

// Repeats the first `period` elements up to `total`, or fills with `otherwise` if there are none.
template <class T>
void repeat(T* data, int64_t period, int64_t total, T otherwise) {
  if (period == 0) return void(std::fill_n(data, total, otherwise));
  for (int64_t done = period; done < total;) {
    std::copy_n(data, std::min(period, total - done), data + done);
    done += period;
    if (period * sizeof(T) < 8192) period = done;  // longer copies, while their source stays in L1
  }
}

// As `repeat` with zeros, but by non-temporal stores from a staging buffer that holds one period.
template <class T>
void stream_repeats(T* stage, int64_t period, int64_t total, T* to) {
  const int64_t piece =
      std::min(total, round_up(kStageBytes / sizeof(T), std::max<int64_t>(period, 1)));
  repeat(stage, period, piece, T{0});
  for (int64_t done = 0; done < total; done += piece) {
    stream_bytes(stage, std::min(piece, total - done) * sizeof(T), to + done);
  }
}

template <class T>
void pool_as(const HitSearch& search, const ConstTable& points, const ConstTable& features,
             BoxOrigin origin, T* pooled, const Context& context) {
  find_first_hits<Box, Real<T>>(search, origin, context);

  const int64_t slots = search.slots;
  const DenseRows rows(features, context);
  const int64_t row_size = 3 + features.columns();
  const int64_t tasks = search.regions.total();
  const int64_t per_box = slots * row_size;
  const Team team(context, tasks * per_box);
  const bool streamed = worth_streaming_in_order(pooled, tasks * per_box * sizeof(T));
  const Scratch<T> stage(context, streamed ? std::min<int64_t>(team.size(), tasks) : 0, per_box);
  team.for_each(tasks, [&](int64_t task, int thread) {
    const int64_t batch = search.regions.cloud_of(task);
    const std::span hits(search.indices + task * slots, slots);
    const int64_t count = search.counts[task];
    T* to = pooled + task * per_box;
    T* distinct = streamed ? stage.row(thread) : to;
    if (count > 0) write_rows(points, rows, batch, hits.first(count), distinct);
    if (streamed) {
      stream_repeats(as_raw(distinct), count * row_size, per_box, as_raw(to));
    } else {
      repeat(as_raw(to), count * row_size, per_box, Raw<T>{0});
    }
    repeat(hits.data(), count, slots, int64_t{-1});
  });
}

void pool(const ConstView& points, const ConstView& features, const ConstView& boxes,
          BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
          const Context& context) {
  const HitSearch search{Clouds(points), Clouds(boxes), static_cast<int64_t*>(counts.data),
                         static_cast<int64_t*>(indices.data), indices.shape[2]};
  with_float_type(features.dtype, [&]<class T>(T) {
    pool_as(search, ConstTable(points, 2), ConstTable(features, 2), origin,
            static_cast<T*>(pooled.data), context);
  });
}

}  // namespace
}  // namespace voxops::ops::pooling::roipoint_pool3d::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::pooling::roipoint_pool3d {

void pool_on_cpu(const ConstView& points, const ConstView& features, const ConstView& boxes,
                 BoxOrigin origin, const View& pooled, const View& counts, const View& indices,
                 const Context& context) {
  VOXOPS_DISPATCH(pool)(points, features, boxes, origin, pooled, counts, indices, context);
}

}  // namespace voxops::ops::pooling::roipoint_pool3d
#endif
