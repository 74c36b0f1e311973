// Packet traversal of a BVH: a lane is a query, and queries that are close in space descend
// together. Each enters a node's nearest child first, and then those that can still improve on it.
#include <algorithm>
#include <array>
#include <bit>

#include "cpu/isa.h"
#include "geometry/bvh/forest.h"
#include "ops/points/knn/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/points/knn/cpu.cc"
#include <hwy/foreach_target.h>

#include "geometry/bvh/node-inl.h"
#include "ops/points/knn/nearest-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::knn::HWY_NAMESPACE {
namespace {

// NOLINTBEGIN(misc-no-recursion): as deep as the tree
template <class R, class Best>
struct PacketTraversal {
  using D = NodeTag<R>;
  using Lanes = hn::Mask<D>;

  Triple<D> queries;
  const Bvh<R>& tree;
  Best& nearest;

  void start() const {
    const auto has_nan = hn::Or(hn::IsEitherNaN(queries[0], queries[1]), hn::IsNaN(queries[2]));
    visit(tree.top(), 0, hn::Not(has_nan));
  }

  HWY_INLINE void scan(int64_t leaf, Lanes lanes) const {
    const D d;
    const auto worst = nearest.worst().distance2;
    std::array<hn::Vec<D>, kFanout> squared;
    uint32_t near = 0;
    for (int64_t i = 0, slot = leaf * kFanout; i < kFanout; ++i, ++slot) {
      const std::array point{tree.coordinates(0)[slot], tree.coordinates(1)[slot],
                             tree.coordinates(2)[slot]};
      squared[i] = hn::IfThenElse(lanes, squared_distance(d, point, queries), hn::NaN(d));
      near |= uint32_t{!hn::AllFalse(d, hn::Le(squared[i], worst))} << i;
    }
    for (; near != 0; near &= near - 1) {
      const int i = std::countr_zero(near);
      nearest.offer(Neighbours<R>::at(squared[i], tree.ids()[leaf * kFanout + i]));
    }
  }

  void visit(int level, int64_t index, Lanes lanes) const {
    const D d;
    const BvhNode<R>& node = tree.node(level, index);
    std::array<Neighbours<R>, kFanout> bounds;  // a lower bound on the points below each child
    auto least = Neighbours<R>::missing();
    for (int child = 0; child < kFanout; ++child) {
      bounds[child] = Neighbours<R>::at(squared_gap(d, queries, broadcast_bounds(d, node, child)),
                                        node.min_id[child]);
      least = bounds[child].where(bounds[child].beats(least), least);
    }
    const uint32_t occupied = bits_occupied(node);
    for (const bool first : {true, false}) {
      const auto wanting = [&](int child) HWY_ATTR {
        const Lanes later = least.beats(bounds[child]);
        return hn::And(hn::And(lanes, first ? hn::Not(later) : later),
                       bounds[child].beats(nearest.worst()));
      };
      uint32_t wanted = 0;
      for (int child = 0; child < kFanout; ++child) {
        wanted |= uint32_t{!hn::AllFalse(d, wanting(child))} << child;
      }
      for (wanted &= occupied; wanted != 0; wanted &= wanted - 1) {
        const int child = std::countr_zero(wanted);
        const Lanes still = wanting(child);
        if (hn::AllFalse(d, still)) continue;
        level == 0 ? scan(index * kFanout + child, still)
                   : visit(level - 1, index * kFanout + child, still);
      }
    }
  }
};
// NOLINTEND(misc-no-recursion)

template <class T>
void find_nearest(const Search& search, const Context& context) {
  using R = Real<T>;
  using D = NodeTag<R>;
  const auto build_forest = [&](const ConstTable& table, int64_t shortest) {
    return Forest<R>(table, {0, table.rows()}, shortest, search.queries.rows(), context,
                     [&](Bvh<R>& tree, int64_t batch, Range rows, std::byte* workspace) {
                       tree.build(table, batch, rows, workspace);
                     });
  };
  const Forest<R> points = build_forest(search.points, kNoPoint),
                  queries = build_forest(search.queries, 4096);

  const int64_t k = search.distances.columns();
  const Pieces packets{queries.rows(0).size(), kLanes<D>};
  const int64_t per_batch = queries.pieces() * packets.count();
  const int64_t tasks = search.queries.batches() * per_batch;
  const Team team(context, 32 * search.distances.elements());
  const bool few = k <= SortedLanes<R>::kMaxK;
  const Scratch<Neighbour<R>> heaps(context, few ? 0 : std::min<int64_t>(team.size(), tasks),
                                    packets[0].size() * k);
  team.for_each(tasks, [&](int64_t task, int thread) HWY_ATTR {
    const int64_t batch = task / per_batch, piece = task % per_batch / packets.count();
    const Bvh<R>& own = queries.tree(batch, piece);
    const int64_t slot = packets[task % packets.count()].begin;
    const int64_t lanes = std::min(kLanes<D>, own.points() - slot);
    const auto find = [&]<class Best>(Best nearest) HWY_ATTR {
      PacketTraversal<R, Best>{load_points(D(), own, slot), points.tree(batch, 0), nearest}.start();
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t query = queries.rows(piece).begin + own.ids()[slot + lane];
        const int64_t first = (batch * search.queries.rows() + query) * k;
        nearest.take_all(lane, [&](int64_t rank, R distance, int64_t index) {
          store_one(distance, static_cast<T*>(search.distances.data()) + first + rank);
          search.indices[first + rank] = index;
        });
      }
    };
    if (lanes > 0) few ? find(SortedLanes<R>(k)) : find(HeapLanes<R>(k, lanes, heaps.row(thread)));
  });
}

}  // namespace
}  // namespace voxops::ops::points::knn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace voxops::ops::points::knn {

void search_on_cpu(const Search& search, const Context& context) {
  with_float_type(search.points.dtype(),
                  [&]<class T>(T) { VOXOPS_DISPATCH(find_nearest<T>)(search, context); });
}

}  // namespace voxops::ops::points::knn
#endif
