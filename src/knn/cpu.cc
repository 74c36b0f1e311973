// A search goes into a node's nearest child first, and then into those that can still improve on
// it.
#include <array>
#include <bit>

#include "geometry/forest.h"
#include "knn/few_nearest.h"
#include "knn/kernels.h"
#include "knn/nearest.h"
#include "runtime/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "knn/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/fan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::HWY_NAMESPACE {
namespace {

using neighbours::FewNearest;
using neighbours::Nearest;
using neighbours::Neighbour;

// NOLINTBEGIN(misc-no-recursion): as deep as the tree
template <class R, class Best>
struct Walk {
  using D = FanTag<R>;

  const PointTree<R>& tree;
  std::array<R, 3> query;
  Best& nearest;

  HWY_INLINE void scan(int64_t leaf) const {
    std::array<R, kFan> squares;
    for (int64_t i = 0; i < kFan; i += kLanes<D>) {
      hn::StoreU(squared_distance(D(), query, load_points(D(), tree, leaf * kFan + i)), D(),
                 &squares[i]);
    }
    for (uint32_t bits = bits_up_to(squares.data(), nearest.worst().square); bits != 0;
         bits &= bits - 1) {
      const int lane = std::countr_zero(bits);
      nearest.offer({squares[lane], tree.numbers()[leaf * kFan + lane]});
    }
  }

  void visit(int level, int64_t index) const {
    const TreeNode<R>& node = tree.node(level, index);
    std::array<R, kFan> gaps;
    for (int64_t i = 0; i < kFan; i += kLanes<D>) {
      hn::StoreU(squared_gap(D(), query, load_bounds(D(), node, i)), D(), &gaps[i]);
    }
    uint32_t left = bits_occupied(node);
    for (uint32_t next = left & bits_up_to(gaps.data(), least_of_fan(gaps.data())); next != 0;
         next = left & bits_up_to(gaps.data(), nearest.worst().square)) {
      const int child = std::countr_zero(next);
      left ^= 1U << child;
      if (!(Neighbour<R>{gaps[child], node.first[child]} < nearest.worst())) continue;
      level == 0 ? scan(index * kFan + child) : visit(level - 1, index * kFan + child);
    }
  }
};
// NOLINTEND(misc-no-recursion)

template <class T>
void find_nearest(const neighbours::Search& search, const Context& context) {
  using R = Real<T>;
  const int64_t queries = search.queries.rows(), k = search.distances.columns();
  const Forest<R> forest(search.points, {{0, search.points.rows()}}, queries, context,
                         [&](PointTree<R>& tree, int64_t batch, Range rows, std::byte* room) {
                           tree.build(search.points, batch, rows, room);
                         });
  const Team team(context, 64 * search.distances.elements());
  const Scratch<Neighbour<R>> heaps(context, team.size(), k);
  const auto find = [&]<class Best>(int64_t task, Best nearest) HWY_ATTR {
    const PointTree<R>& tree = forest.tree(task / queries, 0);
    const auto query = search.queries.row<R, 3>(task / queries, task % queries);
    if (!has_nan(query)) Walk<R, Best>{tree, query, nearest}.visit(tree.top(), 0);
    nearest.take_all([&](int64_t rank, R distance, int64_t index) {
      store_one(distance, static_cast<T*>(search.distances.data()) + task * k + rank);
      search.indices[task * k + rank] = index;
    });
  };
  team.for_each(search.queries.batches() * queries, [&](int64_t task, int member) {
    if constexpr (std::is_same_v<R, float>) {
      if (k <= FewNearest::kMost) return find(task, FewNearest(k));
    }
    find(task, Nearest<R>(heaps.row(member), k, 1));
  });
}

}  // namespace
}  // namespace voxops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops {

void neighbours::search_on_cpu(const Search& search, const Context& context) {
  with_float_type(search.points.dtype(),
                  [&]<class T>(T) { VOXOPS_DISPATCH(find_nearest<T>)(search, context); });
}

}  // namespace voxops
#endif
