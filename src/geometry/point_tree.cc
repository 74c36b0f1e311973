#include "geometry/point_tree.h"

#include <algorithm>
#include <numeric>

#include "runtime/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "geometry/point_tree.cc"
#include <hwy/foreach_target.h>

#include "geometry/fan-inl.h"
#include "geometry/hilbert-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

// Sets one child's bounds from those of its own 16, passing over NaN.
template <class R>
HWY_INLINE void enclose(const R* lowest, const R* highest, int axis, TreeNode<R>& node,
                        int64_t child) {
  const FanTag<R> d;
  auto low = hn::Inf(d), high = hn::Neg(low);
  for (int64_t i = 0; i < kFan; i += kLanes<FanTag<R>>) {
    const auto below = hn::LoadU(d, lowest + i), above = hn::LoadU(d, highest + i);
    low = hn::IfThenElse(hn::Lt(below, low), below, low);
    high = hn::IfThenElse(hn::Gt(above, high), above, high);
  }
  node.lowest[axis][child] = hn::ReduceMin(d, low);
  node.highest[axis][child] = hn::ReduceMax(d, high);
}

template <class R>
void enclose_leaf(const PointTree<R>& tree, int64_t leaf, const R* reach) {
  TreeNode<R>& node = tree.node(0, leaf / kFan);
  const int32_t* numbers = tree.numbers() + leaf * kFan;
  node.first[leaf % kFan] = least_of_fan(numbers);
  for (int axis = 0; axis < 3; ++axis) {
    const R* values = tree.coordinates(axis) + leaf * kFan;
    if (reach == nullptr) {
      enclose(values, values, axis, node, leaf % kFan);
      continue;
    }
    std::array<R, kFan> lowest, highest;
    for (int64_t i = 0; i < kFan; ++i) {
      const R margin = numbers[i] == kNoPoint ? 0 : reach[numbers[i]];
      lowest[i] = values[i] - margin;
      highest[i] = values[i] + margin;
    }
    enclose(lowest.data(), highest.data(), axis, node, leaf % kFan);
  }
}

template <class R>
void fit_bounds(const PointTree<R>& tree, const R* reach) {
  for (int level = 0; level <= tree.top(); ++level) {
    TreeNode<R>& last = tree.node(level, tree.nodes_on(level) - 1);
    last.first.fill(kNoPoint);
    for (auto& bounds : last.lowest) bounds.fill(std::numeric_limits<R>::infinity());
    for (auto& bounds : last.highest) bounds.fill(-std::numeric_limits<R>::infinity());
  }
  for (int64_t leaf = 0; leaf < tree.leaves(); ++leaf) enclose_leaf(tree, leaf, reach);
  for (int level = 0; level < tree.top(); ++level) {
    for (int64_t index = 0; index < tree.nodes_on(level); ++index) {
      const TreeNode<R>& child = tree.node(level, index);
      TreeNode<R>& parent = tree.node(level + 1, index / kFan);
      parent.first[index % kFan] = least_of_fan(child.first.data());
      for (int axis = 0; axis < 3; ++axis) {
        enclose(child.lowest[axis].data(), child.highest[axis].data(), axis, parent, index % kFan);
      }
    }
  }
}

template <class R>
void arrange_tree(const PointTree<R>& tree, std::byte* room_to_sort, const R* reach) {
  if (room_to_sort != nullptr) CurveSort<R>(tree, room_to_sort).sort({0, tree.points()});
  fit_bounds(tree, reach);
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

template <class R>
void PointTree<R>::build(const ConstTable& table, int64_t batch, Range rows,
                         std::byte* room_to_sort, const R* reach) {
  const int64_t padding = places() - points_;
  table.read(batch, rows, {0, 3}, column_major(xyz_, places()));
  for (int axis = 0; axis < 3; ++axis) {
    std::fill_n(coordinates(axis) + points_, padding, std::numeric_limits<R>::quiet_NaN());
  }
  std::iota(numbers_, numbers_ + points_, 0);
  std::fill_n(numbers_ + points_, padding, kNoPoint);
  arrange(room_to_sort, reach);
}

template <class R>
void PointTree<R>::arrange(std::byte* room_to_sort, const R* reach) {
  sorted_ = room_to_sort != nullptr;
  VOXOPS_DISPATCH(arrange_tree<R>)(*this, room_to_sort, reach);
}

template class PointTree<float>;
template class PointTree<double>;

}  // namespace voxops
#endif
