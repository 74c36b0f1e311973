// A BVH for each cloud of a batch, or several if threads would otherwise be idle.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "cpu/ragged.h"
#include "cpu/team.h"
#include "geometry/bvh/bvh.h"

namespace voxops::geometry::bvh {

// The rows of one cloud that a forest is to hold, and how often they will be searched.
struct Part {
  Range rows;
  int64_t searches;
};

// A cloud with no rows or no searches has no tree.
template <class R>
class Forest {
 public:
  // `part(cloud)` is a `Part`. No tree is cut much below `shortest` points.
  // `build(tree, cloud, rows, sort_workspace)` runs on any thread.
  template <class PartOf, class Build>
  Forest(int64_t clouds, const PartOf& part, int64_t shortest, const Context& context,
         const Build& build)
      : work_(total_work(clouds, part)),
        team_(context, work_),
        pieces_(clouds, [&](int64_t cloud) { return cut(part(cloud), shortest); }),
        storage_(context, count(),
                 [&](int64_t piece) { return Bvh<R>::bytes(pieces_[piece].items.size()); }) {
    trees_.reserve(count());
    for (int64_t piece = 0; piece < count(); ++piece) {
      const auto [cloud, items] = pieces_[piece];
      trees_.push_back(
          {{storage_[piece], items.size()}, cloud, part(cloud).rows.begin + items.begin});
    }
    const auto sort_bytes = [&](int64_t piece) {
      const Tree& tree = trees_[piece];
      return Bvh<R>::sort_workspace_bytes(tree.bvh.points(), part(tree.cloud).searches);
    };
    const cpu::Workspaces workspaces(context, team_, count(), sort_bytes);
    team_.for_each(count(), [&](int64_t piece, int thread) {
      auto& [bvh, cloud, first_row] = trees_[piece];
      build(bvh, cloud, Range{first_row, first_row + bvh.points()},
            sort_bytes(piece) > 0 ? workspaces.of(piece, thread) : nullptr);
    });
  }

  struct Tree {
    Bvh<R> bvh;
    int64_t cloud;
    int64_t first_row;  // that of id 0
  };

  int64_t count() const { return pieces_.count(); }
  const Tree& operator[](int64_t index) const { return trees_[index]; }
  std::span<const Tree> of(int64_t cloud) const {
    return std::span(trees_).subspan(pieces_.of(cloud).begin, pieces_.of(cloud).size());
  }

 private:
  static int64_t work_of(const Part& part) {
    return part.searches == 0 ? 0 : part.rows.size() * (part.searches < kSearchesToSort ? 3 : 24);
  }

  template <class PartOf>
  static int64_t total_work(int64_t clouds, const PartOf& part) {
    int64_t work = 0;
    for (int64_t cloud = 0; cloud < clouds; ++cloud) work += work_of(part(cloud));
    return work;
  }

  Pieces cut(const Part& part, int64_t shortest) const {
    constexpr int64_t kMaxPieces = 8;  // every search has to traverse each piece
    const int64_t threads = work_of(part) / std::max<int64_t>(work_ / team_.size(), 1);
    const int64_t points = part.searches == 0 ? 0 : part.rows.size();
    return Pieces::at_most(std::min({threads, points / shortest, kMaxPieces}), points);
  }

  int64_t work_;
  cpu::Team team_;
  cpu::RaggedPieces pieces_;
  cpu::RaggedScratch storage_;
  std::vector<Tree> trees_;
};

}  // namespace voxops::geometry::bvh
