// The spatial index: a 16-wide bounding volume hierarchy (BVH), with 16 points in a leaf.
//
// The tree is complete and implicit: it has no pointers, and its shape depends only on the number
// of points. A point's id is its index in the input, and its slot is its position in the leaves.
// The order of the slots decides how much a search can prune, and never what it finds.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "base/range.h"
#include "tensor/table.h"

namespace voxops::geometry::bvh {

inline constexpr int kFanoutBits = 4;
inline constexpr int64_t kFanout = 1 << kFanoutBits;

// The id of a padding slot. It is above every real id.
inline constexpr int32_t kNoPoint = std::numeric_limits<int32_t>::max();

// Sorting a leaf's points costs about this many tests of it, so fewer searches never repay a sort.
inline constexpr int64_t kSearchesToSort = 48;

// A child with no points, or only NaN, has lower bounds of inf and upper ones of -inf.
template <class R>
struct BvhNode {
  std::array<std::array<R, kFanout>, 3> lowest;
  std::array<std::array<R, kFanout>, 3> highest;
  std::array<int32_t, kFanout> min_id;  // the lowest id below each child
};

// Child c of node i is leaf, or node, `kFanout * i + c`. Level 0 has the nodes above the leaves.
class BvhShape {
 public:
  static constexpr int kMaxLevels = 7;

  explicit BvhShape(int64_t points) : leaves_(ceil_div(points, kFanout)) {
    for (int64_t count = leaves_; levels_ == 0 || count > 1; ++levels_) {
      count = std::max<int64_t>(ceil_div(count, kFanout), 1);
      starts_[levels_ + 1] = starts_[levels_] + count;
    }
  }

  int64_t leaves() const { return leaves_; }
  int64_t slots() const { return leaves_ * kFanout; }
  int top() const { return levels_ - 1; }
  int64_t nodes() const { return starts_[levels_]; }
  int64_t nodes_on(int level) const { return starts_[level + 1] - starts_[level]; }

  // A node's index among all `nodes()`, for arrays that a search keeps beside the tree.
  int64_t node_offset(int level, int64_t index) const { return starts_[level] + index; }

 private:
  int64_t leaves_;
  int levels_ = 0;
  std::array<int64_t, kMaxLevels + 1> starts_{};
};

// Does not own its storage, so that a task can build one in per-thread scratch.
template <class R>
class Bvh : public BvhShape {
 public:
  // Both are whole cache lines. There is no workspace if too few searches would repay a sort.
  static int64_t bytes(int64_t points) {
    const BvhShape shape(points);
    return shape.slots() * (3 * sizeof(R) + sizeof(int32_t)) + shape.nodes() * sizeof(BvhNode<R>);
  }
  static int64_t sort_workspace_bytes(int64_t points, int64_t searches) {
    return searches < kSearchesToSort ? 0 : round_up(points, kFanout) * 2 * sizeof(uint64_t);
  }

  // Of fewer than kNoPoint points.
  Bvh(std::byte* storage, int64_t points)
      : BvhShape(points),
        points_(points),
        xyz_(reinterpret_cast<R*>(storage)),
        ids_(reinterpret_cast<int32_t*>(xyz_ + 3 * slots())),
        nodes_(reinterpret_cast<BvhNode<R>*>(ids_ + slots())) {}

  // The table's `rows` get ids from zero. With a `sort_workspace`, the points are put in Hilbert
  // order. With `half_sides`, indexed by id, each point is bounded as a cube. Of the table's
  // columns, those after the third are ignored, and missing ones are zero.
  void build(const ConstTable& table, Range rows, std::byte* sort_workspace,
             const R* half_sides = nullptr);

  // Sorts a tree that was built without a workspace and without `half_sides`.
  void sort(std::byte* sort_workspace) { arrange(sort_workspace, nullptr); }

  int64_t points() const { return points_; }
  bool sorted() const { return sorted_; }  // otherwise the points keep their order

  // Indexed by slot. The last leaf is padded with NaN and kNoPoint.
  R* coordinates(int axis) const { return xyz_ + axis * slots(); }
  int32_t* ids() const { return ids_; }
  std::array<R, 3> point(int64_t slot) const {
    return {coordinates(0)[slot], coordinates(1)[slot], coordinates(2)[slot]};
  }

  BvhNode<R>& node(int level, int64_t index) const { return nodes_[node_offset(level, index)]; }

  // Depth-first traversal: calls `visit(leaf)`, from left to right, until it returns false.
  // `wanted(level, index)` gives a bit for each child to descend into, and none for an empty child.
  template <class Wanted, class Visit>
  [[gnu::always_inline]] void search(const Wanted& wanted, const Visit& visit) const {
    std::array<uint32_t, kMaxLevels> left;
    int level = top();
    int64_t index = 0;
    for (uint32_t bits = wanted(level, index);;) {
      if (level == 0) {
        for (; bits != 0; bits &= bits - 1) {
          if (!visit(index * kFanout + std::countr_zero(bits))) return;
        }
      }
      for (; bits == 0; index >>= kFanoutBits) {
        if (level == top()) return;
        bits = left[++level];
      }
      left[level] = bits & (bits - 1);
      index = index * kFanout + std::countr_zero(bits);
      bits = wanted(--level, index);
    }
  }

 private:
  void arrange(std::byte* sort_workspace, const R* half_sides);

  int64_t points_;
  R* xyz_;
  int32_t* ids_;
  BvhNode<R>* nodes_;
  bool sorted_ = false;
};

}  // namespace voxops::geometry::bvh
