// A BVH for the same rows of each cloud in a batch, or several if threads would otherwise be idle.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/scratch.h"
#include "cpu/team.h"
#include "geometry/bvh/bvh.h"

namespace voxops::geometry::bvh {

template <class R>
class Forest {
 public:
  // Each cloud will be searched `searches` times. No piece is cut much below `shortest`.
  // `build(tree, batch, rows, sort_workspace)` runs on any thread.
  template <class Build>
  Forest(const ConstTable& points, Range rows, int64_t shortest, int64_t searches,
         const Context& context, const Build& build)
      : first_(rows.begin),
        team_(context, points.batches() * rows.size() * (searches < kSearchesToSort ? 3 : 24)),
        pieces_(cut(rows.size(), shortest, team_.size() / points.batches())),
        storage_(context, points.batches() * pieces(), Bvh<R>::bytes(pieces_.step)) {
    const int64_t tasks = points.batches() * pieces();
    for (int64_t task = 0; task < tasks; ++task) {
      trees_.emplace_back(storage_.row(task), pieces_[task % pieces()].size());
    }
    const Scratch<std::byte> workspace(context, std::min<int64_t>(team_.size(), tasks),
                                       Bvh<R>::sort_workspace_bytes(pieces_.step, searches));
    team_.for_each(tasks, [&](int64_t task, int thread) {
      build(trees_[task], task / pieces(), this->rows(task % pieces()), workspace.row(thread));
    });
  }

  int64_t pieces() const { return std::max<int64_t>(pieces_.count(), 1); }
  Range rows(int64_t piece) const {
    return {first_ + pieces_[piece].begin, first_ + pieces_[piece].end};
  }
  const Bvh<R>& tree(int64_t batch, int64_t piece) const {
    return trees_[batch * pieces() + piece];
  }

 private:
  static Pieces cut(int64_t points, int64_t shortest, int64_t threads) {
    constexpr int64_t kMaxPieces = 8;  // every search has to traverse each piece
    const int64_t wanted = std::min({threads, points / shortest, kMaxPieces});
    return Pieces::at_most(wanted, points);
  }

  int64_t first_;
  cpu::Team team_;
  Pieces pieces_;
  Scratch<std::byte> storage_;
  std::vector<Bvh<R>> trees_;
};

}  // namespace voxops::geometry::bvh
