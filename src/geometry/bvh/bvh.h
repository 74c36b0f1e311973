// The spatial index: points in leaves of 16, under nodes that bound 16 children each.
//
// The tree is complete, so it has no pointers, and its size and depth depend only on the number of
// points. Their order decides how much a search can skip, and never what it finds.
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

// Above the number of every point.
inline constexpr int32_t kNoPoint = std::numeric_limits<int32_t>::max();

// Fewer searches than this cost less without a sort, even if they meet every point.
inline constexpr int64_t kSearchesToSort = 48;

// A child with no points, or only NaN, has lower bounds of inf and upper ones of -inf.
template <class R>
struct BvhNode {
  std::array<std::array<R, kFanout>, 3> lowest;
  std::array<std::array<R, kFanout>, 3> highest;
  std::array<int32_t, kFanout> min_id;  // the least number below each child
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

  // A number below `nodes()`, by which a search can keep notes of its own on a node.
  int64_t node_offset(int level, int64_t index) const { return starts_[level] + index; }

 private:
  int64_t leaves_;
  int levels_ = 0;
  std::array<int64_t, kMaxLevels + 1> starts_{};
};

// Lives in memory that its user lends, so that a task can build one.
template <class R>
class Bvh : public BvhShape {
 public:
  // Both are whole cache lines. A few searches are not worth sorting for.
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

  // Numbers the table's `rows` from zero. With `sort_workspace`, brings neighbours in space
  // together. A point stands for a cube, if `reach` gives half its side.
  void build(const ConstTable& table, int64_t batch, Range rows, std::byte* sort_workspace,
             const R* reach = nullptr);

  // For a tree of points that was built without.
  void sort(std::byte* sort_workspace) { arrange(sort_workspace, nullptr); }

  int64_t points() const { return points_; }
  bool sorted() const { return sorted_; }  // otherwise the points keep their order

  // By place. The last leaf is padded with NaN and kNoPoint.
  R* coordinates(int axis) const { return xyz_ + axis * slots(); }
  int32_t* ids() const { return ids_; }

  BvhNode<R>& node(int level, int64_t index) const { return nodes_[node_offset(level, index)]; }

  // Calls `visit(leaf)`, from left to right, until it returns false. `wanted(level, index)` gives a
  // bit for each of a node's children to go into, and none for a child with no points.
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
  void arrange(std::byte* sort_workspace, const R* reach);

  int64_t points_;
  R* xyz_;
  int32_t* ids_;
  BvhNode<R>* nodes_;
  bool sorted_ = false;
};

}  // namespace voxops::geometry::bvh
