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

// Whether searches would meet more leaves than a sort is worth, to judge by some of the tree's own
// points. In a scan that is still in the sensor's order, they meet few.
template <class R>
bool is_worth_sorting(const PointTree<R>& tree, int64_t searches) {
  constexpr int64_t kProbes = 16;
  int64_t met = 0;
  for (int64_t probe = 0; probe < kProbes; ++probe) {
    const int64_t i = tree.points() * (2 * probe + 1) / (2 * kProbes);
    const Ball<R> point({tree.coordinates(0)[i], tree.coordinates(1)[i], tree.coordinates(2)[i]},
                        {0, 0});
    tree.search(
        [&](int level, int64_t index) HWY_ATTR {
          const TreeNode<R>& node = tree.node(level, index);
          return bits_touching(node, point) & bits_below(node.first.data(), kNoPoint);
        },
        [&](int64_t /*leaf*/) { return ++met > 0; });
  }
  return met / kProbes * searches >= kSearchesToSort * tree.leaves() / 2;
}

// Returns whether it sorted.
template <class R>
bool build_tree(const PointTree<R>& tree, const ConstTable& table, int64_t batch, Range rows,
                int64_t searches, std::byte* room_to_sort, const R* reach) {
  const int64_t count = rows.size(), padding = tree.places() - count;
  table.read(batch, rows, {0, 3}, column_major(tree.coordinates(0), tree.places()));
  for (int axis = 0; axis < 3; ++axis) {
    std::fill_n(tree.coordinates(axis) + count, padding, std::numeric_limits<R>::quiet_NaN());
  }
  std::iota(tree.numbers(), tree.numbers() + count, 0);
  std::fill_n(tree.numbers() + count, padding, kNoPoint);
  if (searches < std::max(kSearchesToSort, tree.leaves())) {
    fit_bounds(tree, reach);
    if (searches < kSearchesToSort || !is_worth_sorting(tree, searches)) return false;
  }
  CurveSort<R>(tree, room_to_sort).sort({0, count});
  fit_bounds(tree, reach);
  return true;
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

template <class R>
void PointTree<R>::build(const ConstTable& table, int64_t batch, Range rows, int64_t searches,
                         std::byte* room_to_sort, const R* reach) {
  sorted_ =
      VOXOPS_DISPATCH(build_tree<R>)(*this, table, batch, rows, searches, room_to_sort, reach);
}

template class PointTree<float>;
template class PointTree<double>;

}  // namespace voxops
#endif
