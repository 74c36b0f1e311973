// Brute force: the boxes are prepared once, and each point is tested against each.
#include "base/scratch.h"
#include "cuda/elements.h"
#include "cuda/launch.h"
#include "geometry/boxes/inside-inl.h"
#include "ops/boxes/points_in_boxes/kernels.h"

namespace voxops::ops::boxes::points_in_boxes {
namespace {

using namespace geometry::boxes::HWY_NAMESPACE;

template <class R>
__global__ void prepare_boxes(const __grid_constant__ ConstTable rows, BoxOrigin origin,
                              Box<R>* boxes) {
  for_each_item(rows.rows(), [&](int64_t i) {
    boxes[i] = {Row(rows, 0, i).template read_first<R, 7>(), origin};
  });
}

// A group takes a point. Its lanes share out the boxes for a mask; it has one lane otherwise.
template <class R, class Result>
__global__ void test_boxes(const __grid_constant__ Scene scene, const Box<R>* boxes,
                           LaneGroups groups, Result* results) {
  groups.for_each(scene.points.total(), [&](int64_t point) {
    const auto xyz = Row(scene.points.table(), 0, point).template read_first<R, 3>();
    const int64_t cloud = scene.points.cloud_of(point), count = scene.boxes.rows(cloud).size();
    const Box<R>* own = boxes + scene.boxes.rows(cloud).begin;
    const auto holds = [&](int64_t box) { return inside(hn::ScalableTag<R>(), own[box], xyz); };
    if constexpr (std::is_same_v<Result, bool>) {
      for (int64_t box = groups.lane(); box < count; box += groups.lanes()) {
        results[point * count + box] = holds(box);
      }
    } else {
      int64_t box = 0;
      while (box < count && !holds(box)) ++box;
      results[point] = box < count ? scene.boxes.first_index(cloud) + box : -1;
    }
  });
}

template <class Result>
void test_all(const Scene& scene, LaneGroups groups, Result* results, const Context& context) {
  with_real_type(scene.points.table().dtype(), [&]<class R>(R) {
    const ConstTable& rows = scene.boxes.table();
    const Scratch<std::byte> storage(context, rows.rows() * sizeof(Box<R>));
    auto* boxes = reinterpret_cast<Box<R>*>(storage.data());
    launch(context, prepare_boxes<R>, blocks_for(rows.rows()), rows, scene.origin, boxes);
    launch(context, test_boxes<R, Result>, groups.tasks(scene.points.total()), scene, boxes, groups,
           results);
  });
}

}  // namespace

void first_on_cuda(const Scene& scene, int64_t* first, const Context& context) {
  test_all(scene, LaneGroups(1), first, context);
}

void mask_on_cuda(const Scene& scene, bool* mask, const Context& context) {
  test_all(scene, LaneGroups(scene.boxes.rows(0).size()), mask, context);
}

}  // namespace voxops::ops::boxes::points_in_boxes
