// Trees over the same rows of each cloud in a batch, in pieces if threads would otherwise be idle.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "geometry/point_tree.h"
#include "runtime/parallel.h"
#include "runtime/scratch.h"

namespace voxops {

template <class R>
class Forest {
 public:
  // Each cloud will be searched `searches` times. No piece is cut much below `shortest`.
  // `build(tree, batch, rows, room_to_sort)` runs on any thread.
  template <class Build>
  Forest(const ConstTable& points, Range rows, int64_t shortest, int64_t searches,
         const Context& context, const Build& build)
      : first_(rows.begin),
        team_(context, points.batches() * rows.size() * (searches < kSearchesToSort ? 3 : 24)),
        pieces_(cut(rows.size(), shortest, team_.size() / points.batches())),
        storage_(context, points.batches() * pieces(), PointTree<R>::bytes(pieces_.step)) {
    const int64_t tasks = points.batches() * pieces();
    for (int64_t task = 0; task < tasks; ++task) {
      trees_.emplace_back(storage_.row(task), pieces_[task % pieces()].size());
    }
    const Scratch<std::byte> room(context, std::min<int64_t>(team_.size(), tasks),
                                  PointTree<R>::bytes_to_sort(pieces_.step, searches));
    team_.for_each(tasks, [&](int64_t task, int member) {
      build(trees_[task], task / pieces(), this->rows(task % pieces()), room.row(member));
    });
  }

  int64_t pieces() const { return std::max<int64_t>(pieces_.count(), 1); }
  Range rows(int64_t piece) const {
    return {first_ + pieces_[piece].begin, first_ + pieces_[piece].end};
  }
  const PointTree<R>& tree(int64_t batch, int64_t piece) const {
    return trees_[batch * pieces() + piece];
  }

 private:
  static Pieces cut(int64_t points, int64_t shortest, int64_t threads) {
    constexpr int64_t kMostPieces = 8;  // as a search has to look in each
    const int64_t wanted = std::min({threads, points / shortest, kMostPieces});
    return Pieces::at_most(wanted, points);
  }

  int64_t first_;
  Team team_;
  Pieces pieces_;
  Scratch<std::byte> storage_;
  std::vector<PointTree<R>> trees_;
};

}  // namespace voxops
