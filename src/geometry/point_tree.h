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

#include "runtime/range.h"
#include "runtime/table.h"

// For a lambda given to `search`. Clang refuses to force one instruction set's code into a function
// that serves all.
#ifdef __clang__
#define VOXOPS_INLINE_IN_SEARCH
#else
#define VOXOPS_INLINE_IN_SEARCH __attribute__((always_inline))
#endif

namespace voxops {

inline constexpr int kFanBits = 4;
inline constexpr int64_t kFan = 1 << kFanBits;

// Above the number of every point.
inline constexpr int32_t kNoPoint = std::numeric_limits<int32_t>::max();

// Fewer searches than this cost less without a sort, even if they meet every point.
inline constexpr int64_t kSearchesToSort = 48;

// A child with no points, or only NaN, has lower bounds of inf and upper ones of -inf.
template <class R>
struct TreeNode {
  std::array<std::array<R, kFan>, 3> lowest;
  std::array<std::array<R, kFan>, 3> highest;
  std::array<int32_t, kFan> first;  // the least number below each child
};

// Child c of node i is leaf, or node, `kFan * i + c`. Level 0 has the nodes above the leaves.
class TreeShape {
 public:
  static constexpr int kMostLevels = 7;

  explicit TreeShape(int64_t points) : leaves_(ceil_div(points, kFan)) {
    for (int64_t count = leaves_; levels_ == 0 || count > 1; ++levels_) {
      count = std::max<int64_t>(ceil_div(count, kFan), 1);
      starts_[levels_ + 1] = starts_[levels_] + count;
    }
  }

  int64_t leaves() const { return leaves_; }
  int64_t places() const { return leaves_ * kFan; }
  int top() const { return levels_ - 1; }
  int64_t nodes() const { return starts_[levels_]; }
  int64_t nodes_on(int level) const { return starts_[level + 1] - starts_[level]; }

  // A number below `nodes()`, by which a search can keep notes of its own on a node.
  int64_t slot(int level, int64_t index) const { return starts_[level] + index; }

 private:
  int64_t leaves_;
  int levels_ = 0;
  std::array<int64_t, kMostLevels + 1> starts_{};
};

// Lives in memory that its user lends, so that a task can build one.
template <class R>
class PointTree : public TreeShape {
 public:
  // Both are whole cache lines. A few searches are not worth sorting for.
  static int64_t bytes(int64_t points) {
    const TreeShape shape(points);
    return shape.places() * (3 * sizeof(R) + sizeof(int32_t)) + shape.nodes() * sizeof(TreeNode<R>);
  }
  static int64_t bytes_to_sort(int64_t points, int64_t searches) {
    return searches < kSearchesToSort ? 0 : round_up(points, kFan) * 2 * sizeof(uint64_t);
  }

  // Of fewer than kNoPoint points.
  PointTree(std::byte* storage, int64_t points)
      : TreeShape(points),
        points_(points),
        xyz_(reinterpret_cast<R*>(storage)),
        numbers_(reinterpret_cast<int32_t*>(xyz_ + 3 * places())),
        nodes_(reinterpret_cast<TreeNode<R>*>(numbers_ + places())) {}

  // Numbers the table's `rows` from zero. With `room_to_sort`, brings neighbours in space together.
  // A point stands for a cube, if `reach` gives half its side.
  void build(const ConstTable& table, int64_t batch, Range rows, std::byte* room_to_sort,
             const R* reach = nullptr);

  // For a tree of points that was built without.
  void sort(std::byte* room_to_sort) { arrange(room_to_sort, nullptr); }

  int64_t points() const { return points_; }
  bool sorted() const { return sorted_; }  // otherwise the points keep their order

  // By place. The last leaf is padded with NaN and kNoPoint.
  R* coordinates(int axis) const { return xyz_ + axis * places(); }
  int32_t* numbers() const { return numbers_; }

  TreeNode<R>& node(int level, int64_t index) const { return nodes_[slot(level, index)]; }

  // Calls `visit(leaf)`, from left to right, until it returns false. `wanted(level, index)` gives a
  // bit for each of a node's children to go into, and none for a child with no points.
  template <class Wanted, class Visit>
  [[gnu::always_inline]] void search(const Wanted& wanted, const Visit& visit) const {
    std::array<uint32_t, kMostLevels> left;
    int level = top();
    int64_t index = 0;
    for (uint32_t bits = wanted(level, index);;) {
      if (level == 0) {
        for (; bits != 0; bits &= bits - 1) {
          if (!visit(index * kFan + std::countr_zero(bits))) return;
        }
      }
      for (; bits == 0; index >>= kFanBits) {
        if (level == top()) return;
        bits = left[++level];
      }
      left[level] = bits & (bits - 1);
      index = index * kFan + std::countr_zero(bits);
      bits = wanted(--level, index);
    }
  }

 private:
  void arrange(std::byte* room_to_sort, const R* reach);

  int64_t points_;
  R* xyz_;
  int32_t* numbers_;
  TreeNode<R>* nodes_;
  bool sorted_ = false;
};

}  // namespace voxops
