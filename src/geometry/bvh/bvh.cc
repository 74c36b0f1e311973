#include "geometry/bvh/bvh.h"

#include <algorithm>
#include <numeric>

#include "cpu/isa.h"
#include "cpu/table_io.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "geometry/bvh/bvh.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/hilbert-inl.h"
#include "geometry/bvh/node-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::geometry::bvh::HWY_NAMESPACE {
namespace {

// Sets one child's bounds on one axis to enclose 16 intervals, ignoring NaN.
template <class R>
HWY_INLINE void enclose(const R* lowest, const R* highest, int axis, BvhNode<R>& node,
                        int64_t child) {
  const NodeTag<R> d;
  auto low = hn::Inf(d), high = hn::Neg(low);
  for (int64_t i = 0; i < kFanout; i += kLanes<NodeTag<R>>) {
    const auto below = hn::LoadU(d, lowest + i), above = hn::LoadU(d, highest + i);
    low = hn::IfThenElse(hn::Lt(below, low), below, low);
    high = hn::IfThenElse(hn::Gt(above, high), above, high);
  }
  node.lowest[axis][child] = hn::ReduceMin(d, low);
  node.highest[axis][child] = hn::ReduceMax(d, high);
}

template <class R>
void enclose_leaf(const Bvh<R>& tree, int64_t leaf, const R* half_sides) {
  BvhNode<R>& node = tree.node(0, leaf / kFanout);
  const int32_t* ids = tree.ids() + leaf * kFanout;
  node.min_id[leaf % kFanout] = min_of_node(ids);
  for (int axis = 0; axis < 3; ++axis) {
    const R* values = tree.coordinates(axis) + leaf * kFanout;
    if (half_sides == nullptr) {
      enclose(values, values, axis, node, leaf % kFanout);
      continue;
    }
    std::array<R, kFanout> lowest, highest;
    for (int64_t i = 0; i < kFanout; ++i) {
      const R margin = ids[i] == kNoPoint ? 0 : half_sides[ids[i]];
      lowest[i] = values[i] - margin;
      highest[i] = values[i] + margin;
    }
    enclose(lowest.data(), highest.data(), axis, node, leaf % kFanout);
  }
}

template <class R>
void fit_bounds(const Bvh<R>& tree, const R* half_sides) {
  for (int level = 0; level <= tree.top(); ++level) {
    BvhNode<R>& last = tree.node(level, tree.nodes_on(level) - 1);
    last.min_id.fill(kNoPoint);
    for (auto& bounds : last.lowest) bounds.fill(std::numeric_limits<R>::infinity());
    for (auto& bounds : last.highest) bounds.fill(-std::numeric_limits<R>::infinity());
  }
  for (int64_t leaf = 0; leaf < tree.leaves(); ++leaf) enclose_leaf(tree, leaf, half_sides);
  for (int level = 0; level < tree.top(); ++level) {
    for (int64_t index = 0; index < tree.nodes_on(level); ++index) {
      const BvhNode<R>& child = tree.node(level, index);
      BvhNode<R>& parent = tree.node(level + 1, index / kFanout);
      parent.min_id[index % kFanout] = min_of_node(child.min_id.data());
      for (int axis = 0; axis < 3; ++axis) {
        enclose(child.lowest[axis].data(), child.highest[axis].data(), axis, parent,
                index % kFanout);
      }
    }
  }
}

template <class R>
void arrange_tree(const Bvh<R>& tree, std::byte* sort_workspace, const R* half_sides) {
  if (sort_workspace != nullptr) HilbertSort<R>(tree, sort_workspace).sort({0, tree.points()});
  fit_bounds(tree, half_sides);
}

}  // namespace
}  // namespace voxops::geometry::bvh::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::geometry::bvh {

template <class R>
void Bvh<R>::build(const ConstTable& table, Range rows, std::byte* sort_workspace,
                   const R* half_sides) {
  const int64_t padding = slots() - points_;
  const int64_t columns = std::min<int64_t>(table.columns(), 3);
  if (columns > 0) cpu::read_tile(table, 0, rows, {0, columns}, column_major(xyz_, slots()));
  for (int axis = 0; axis < 3; ++axis) {
    if (axis >= columns) std::fill_n(coordinates(axis), points_, 0);
    std::fill_n(coordinates(axis) + points_, padding, std::numeric_limits<R>::quiet_NaN());
  }
  std::iota(ids_, ids_ + points_, 0);
  std::fill_n(ids_ + points_, padding, kNoPoint);
  arrange(sort_workspace, half_sides);
}

template <class R>
void Bvh<R>::arrange(std::byte* sort_workspace, const R* half_sides) {
  sorted_ = sort_workspace != nullptr;
  VOXOPS_DISPATCH(arrange_tree<R>)(*this, sort_workspace, half_sides);
}

template class Bvh<float>;
template class Bvh<double>;

}  // namespace voxops::geometry::bvh
#endif
