// A tree for each piece of each cloud in a batch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "geometry/point_tree.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace voxops {

template <class R>
class Forest {
 public:
  // `pieces` are consecutive, and each cloud will be searched `searches` times.
  // `build(tree, batch, piece, room_to_sort)` runs on any thread.
  template <class Build>
  Forest(const ConstTable& points, std::vector<Range> pieces, int64_t searches,
         const Context& context, const Build& build)
      : pieces_(std::move(pieces)), storage_(context, points.batches(), bytes_of(pieces_)) {
    int64_t largest = 0;
    for (int64_t batch = 0; batch < points.batches(); ++batch) {
      std::byte* next = storage_.row(batch);
      for (const Range piece : pieces_) {
        trees_.emplace_back(std::exchange(next, next + PointTree<R>::bytes(piece.size())),
                            piece.size());
        largest = std::max(largest, piece.size());
      }
    }
    const int64_t count = std::ssize(pieces_), tasks = std::ssize(trees_);

    const Team team(context, points.elements() * (searches < kSearchesToSort ? 1 : 8));
    const Scratch<std::byte> room(context, std::min<int64_t>(team.size(), tasks),
                                  PointTree<R>::bytes_to_sort(largest, searches));
    team.for_each(tasks, [&](int64_t order, int member) {
      const int64_t task = tasks - 1 - order;  // later pieces are the larger
      build(trees_[task], task / count, pieces_[task % count], room.row(member));
    });
  }

  const std::vector<Range>& pieces() const { return pieces_; }
  const PointTree<R>& tree(int64_t batch, size_t piece) const {
    return trees_[batch * pieces_.size() + piece];
  }

 private:
  static int64_t bytes_of(const std::vector<Range>& pieces) {
    int64_t bytes = 0;
    for (const Range piece : pieces) bytes += PointTree<R>::bytes(piece.size());
    return bytes;
  }

  std::vector<Range> pieces_;
  Scratch<std::byte> storage_;
  std::vector<PointTree<R>> trees_;
};

}  // namespace voxops
