// A point cloud in runs of consecutive points, each with a bounding box. A scan's consecutive
// points lie close together, so a search skips most runs and still finds points in index order.
#if defined(VOXOPS_GEOMETRY_POINT_RUNS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_GEOMETRY_POINT_RUNS_INL_H
#undef VOXOPS_GEOMETRY_POINT_RUNS_INL_H
#else
#define VOXOPS_GEOMETRY_POINT_RUNS_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <span>

#include "geometry/inside-inl.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"
#include "runtime/simd-inl.h"
#include "runtime/table.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {

template <class R>
class PointRuns {
 public:
  PointRuns(const ConstTable& points, const Context& context)
      : groups_{points.rows(), kGroupPoints},
        storage_(context, points.batches() * groups_.count(), sizeof(Group)) {
    Team(context, points.elements())
        .for_each(points.batches() * groups_.count(), [&](int64_t task, int /*member*/) {
          fill(*reinterpret_cast<Group*>(storage_.row(task)), points, task / groups_.count(),
               groups_[task % groups_.count()]);
        });
  }

  R coordinate(int64_t batch, int64_t point, int axis) const {
    const auto place = static_cast<uint64_t>(point);
    return group(batch, place / kGroupPoints).xyz[axis][place % kGroupPoints];
  }

  // Fills `hits`, which is not empty, with the first points inside `box`. Returns how many it
  // found.
  int64_t find_inside(int64_t batch, const Box<R> box, std::span<int64_t> hits) const {
    const D d;
    const auto [reach_x, reach_y] = box.reach();
    const std::array<R, 3> least{-reach_x, -reach_y, box.lowest};
    const std::array<R, 3> most{reach_x, reach_y, box.highest};
    size_t count = 0;
    for (int64_t index = 0, groups = groups_.count(); index < groups; ++index) {
      const Group& g = group(batch, index);
      // Subtracts as `inside` does: rounding keeps order, so no point inside is skipped.
      auto apart = hn::MaskFalse(d);
      for (int axis = 0; axis < 3; ++axis) {
        const auto origin = hn::Set(d, box.origin[axis]);
        apart = hn::Or(
            apart,
            hn::Or(hn::Lt(hn::Load(d, g.highest[axis].data()) - origin, hn::Set(d, least[axis])),
                   hn::Gt(hn::Load(d, g.lowest[axis].data()) - origin, hn::Set(d, most[axis]))));
      }
      for (uint64_t near = hn::BitsFromMask(d, hn::Not(apart)); near != 0; near &= near - 1) {
        const int64_t first = std::countr_zero(near) * kRun;
        for (uint64_t in = test_run(g, first, box); in != 0; in &= in - 1) {
          hits[count++] = index * kGroupPoints + first + std::countr_zero(in);
          if (count == hits.size()) return std::ssize(hits);
        }
      }
    }
    return static_cast<int64_t>(count);
  }

 private:
  using D = hn::ScalableTag<R>;
  static constexpr int64_t kRun = 64;
  static constexpr int64_t kGroupPoints = kRun * kLanes<D>;

  // As many runs as a vector has lanes. The last group is padded with NaN.
  struct Group {
    std::array<std::array<R, kGroupPoints>, 3> xyz;
    std::array<std::array<R, kLanes<D>>, 3> lowest;
    std::array<std::array<R, kLanes<D>>, 3> highest;
  };

  const Group& group(int64_t batch, int64_t index) const {
    return *reinterpret_cast<const Group*>(storage_.row(batch * groups_per_batch_ + index));
  }

  static void fill(Group& g, const ConstTable& points, int64_t batch, Range rows) {
    const D d;
    points.read(batch, rows, {0, 3}, {&g.xyz, kDType<R>, 1, kGroupPoints});
    for (int axis = 0; axis < 3; ++axis) {
      auto& values = g.xyz[axis];
      std::fill(values.begin() + rows.size(), values.end(), std::numeric_limits<R>::quiet_NaN());
      for (int64_t run = 0; run < kLanes<D>; ++run) {
        auto lowest = hn::Set(d, std::numeric_limits<R>::infinity());
        auto highest = hn::Neg(lowest);
        for (int64_t i = run * kRun; i < (run + 1) * kRun; i += kLanes<D>) {
          const auto v = hn::Load(d, &values[i]);
          lowest = hn::IfThenElse(hn::Lt(v, lowest), v, lowest);  // passes over NaN
          highest = hn::IfThenElse(hn::Gt(v, highest), v, highest);
        }
        g.lowest[axis][run] = hn::ReduceMin(d, lowest);
        g.highest[axis][run] = hn::ReduceMax(d, highest);
      }
    }
  }

  // A bit for each point of a run that is inside.
  static HWY_INLINE uint64_t test_run(const Group& g, int64_t first, const Box<R>& box) {
    const D d;
    uint64_t bits = 0;
    for (int64_t i = 0; i < kRun; i += kLanes<D>) {
      const auto mask =
          inside(d, box, hn::Load(d, &g.xyz[0][first + i]), hn::Load(d, &g.xyz[1][first + i]),
                 hn::Load(d, &g.xyz[2][first + i]));
      bits |= hn::BitsFromMask(d, mask) << i;
    }
    return bits;
  }

  Pieces groups_;
  int64_t groups_per_batch_ = groups_.count();
  Scratch<std::byte> storage_;
};

}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
