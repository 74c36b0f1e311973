// In up to three dimensions: packet traversal of a BVH. A lane is a query, and queries that are
// close in space descend together. Each enters a node's nearest child first, and then those that
// can still improve on it.
#if defined(VOXOPS_KNN_BY_TREE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_KNN_BY_TREE_INL_H
#undef VOXOPS_KNN_BY_TREE_INL_H
#else
#define VOXOPS_KNN_BY_TREE_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "cpu/counted_work.h"
#include "geometry/bvh/forest.h"
#include "geometry/bvh/node-inl.h"
#include "ops/points/knn/nearest-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::knn::HWY_NAMESPACE {

// NOLINTBEGIN(misc-no-recursion): as deep as the tree
template <class R, class Best>
struct PacketTraversal {
  using D = NodeTag<R>;
  using Lanes = hn::Mask<D>;

  Triple<D> queries;
  const Bvh<R>& tree;
  Best& nearest;
  const Team& team;
  int64_t steps = 0;

  void start() {
    const auto has_nan = hn::Or(hn::IsEitherNaN(queries[0], queries[1]), hn::IsNaN(queries[2]));
    visit(tree.top(), 0, hn::Not(has_nan));
    count_work(steps);
  }

  HWY_INLINE void scan(int64_t leaf, Lanes lanes) {
    const D d;
    const auto worst = nearest.worst().distance2;
    std::array<hn::Vec<D>, kFanout> squared;
    uint32_t near = 0;
    for (int64_t i = 0, slot = leaf * kFanout; i < kFanout; ++i, ++slot) {
      squared[i] =
          hn::IfThenElse(lanes, squared_distance(d, tree.point(slot), queries), hn::NaN(d));
      near |= uint32_t{!hn::AllFalse(d, hn::Le(squared[i], worst))} << i;
    }
    for (; near != 0; near &= near - 1) {
      const int i = std::countr_zero(near);
      nearest.offer(Neighbours<R>::at(squared[i], tree.ids()[leaf * kFanout + i]));
    }
  }

  void visit(int level, int64_t index, Lanes lanes) {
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
      const auto is_nearest = [&](int child) HWY_ATTR {
        return hn::RebindMask(d, hn::Eq(bounds[child].id, least.id));
      };
      const auto in_turn = [&](int child) HWY_ATTR {
        return first ? hn::And(is_nearest(child), lanes) : hn::AndNot(is_nearest(child), lanes);
      };
      const auto worst = nearest.worst().distance2;
      uint32_t wanted = 0;
      for (int child = 0; child < kFanout; ++child) {
        const Lanes near = hn::And(in_turn(child), hn::Le(bounds[child].distance2, worst));
        wanted |= uint32_t{!hn::AllFalse(d, near)} << child;
      }
      for (wanted &= occupied; wanted != 0; wanted &= wanted - 1) {
        const int child = std::countr_zero(wanted);
        const Lanes still = hn::And(in_turn(child), bounds[child].beats(nearest.worst()));
        if (hn::AllFalse(d, still)) continue;
        if (++steps % 1024 == 0) team.checkpoint();
        level == 0 ? scan(index * kFanout + child, still)
                   : visit(level - 1, index * kFanout + child, still);
      }
    }
  }
};
// NOLINTEND(misc-no-recursion)

// Sorting puts the copies of a query side by side, and they share one search. Writes the first slot
// of each run of copies, and then the end of the last. Returns how many runs there are.
template <class R>
int64_t find_runs(const Bvh<R>& queries, int32_t* starts) {
  int64_t runs = 0;
  std::array<R, 3> last{};
  for (int32_t slot = 0; slot < queries.points(); ++slot) {
    const std::array<R, 3> query = queries.point(slot);
    const int kind = std::isfinite(query[0] + query[1] + query[2]) ? 0 : infinity_class(query);
    const bool repeats = slot > 0 && (kind == 0 ? query == last : kind == infinity_class(last));
    if (!repeats) starts[runs++] = slot;
    last = query;
  }
  starts[runs] = static_cast<int32_t>(queries.points());
  return runs;
}

// Spare lanes hold NaN.
template <class R>
HWY_INLINE Triple<NodeTag<R>> load_packet(const Bvh<R>& queries, std::span<const int32_t> slots) {
  const NodeTag<R> d;
  Triple<NodeTag<R>> packet;
  for (int axis = 0; axis < 3; ++axis) {
    std::array<R, kLanes<NodeTag<R>>> values;
    hn::StoreU(hn::NaN(d), d, values.data());
    std::ranges::transform(slots, values.begin(),
                           [&](int32_t slot) { return queries.coordinates(axis)[slot]; });
    packet[axis] = hn::LoadU(d, values.data());
  }
  return packet;
}

template <class R>
Forest<R> build_forest(const Clouds& clouds, const Clouds& queries, int64_t shortest,
                       const Context& context) {
  return {clouds.count(),
          [&](int64_t cloud) { return Part{clouds.rows(cloud), queries.rows(cloud).size()}; },
          shortest, context,
          [&](Bvh<R>& tree, int64_t /*cloud*/, Range rows, std::byte* workspace) {
            tree.build(clouds.table(), rows, workspace);
          }};
}

template <class T>
void search_by_tree(const Search& search, const Context& context) {
  using R = Real<T>;
  constexpr int64_t kPacket = kLanes<NodeTag<R>>;
  const Forest<R> points = build_forest<R>(search.points, search.queries, kNoPoint, context),
                  queries = build_forest<R>(search.queries, search.queries, 4096, context);

  const Scratch<int32_t> all_starts(context, search.queries.total() + queries.count());
  const auto starts_of = [&](int64_t tree) { return &all_starts[queries[tree].first_row + tree]; };
  std::vector<int64_t> runs(queries.count());
  Team(context, 4 * search.queries.total())
      .for_each(queries.count(), [&](int64_t tree, int /*thread*/) {
        runs[tree] = find_runs(queries[tree].bvh, starts_of(tree));
      });

  const RaggedPieces packets(queries.count(),
                             [&](int64_t tree) { return Pieces{runs[tree], kPacket}; });
  const Team team(context, 32 * search.distances.elements());
  const NearestLanes<R> nearest_lanes(search, 1, std::min<int64_t>(team.size(), packets.count()),
                                      context);
  team.for_each(packets.count(), [&](int64_t task, int thread) HWY_ATTR {
    const auto [tree, packet] = packets[task];
    const auto& own = queries[tree];
    const int32_t* starts = starts_of(tree) + packet.begin;
    const auto query_in = [&](int32_t slot) { return own.first_row + own.bvh.ids()[slot]; };
    const int64_t lanes = packet.size(), first_index = search.points.first_index(own.cloud);
    nearest_lanes.on(thread, [&](const auto& make) HWY_ATTR {
      auto nearest = make(0, lanes);
      for (const auto& cloud : points.of(own.cloud)) {
        PacketTraversal<R, decltype(nearest)>{load_packet(own.bvh, std::span(starts, lanes)),
                                              cloud.bvh, nearest, team}
            .start();
      }
      for (int lane = 0; lane < lanes; ++lane) {
        if (search.k() > SortedLanes<R>::kMaxK) team.checkpoint();
        write_nearest<T>(nearest, lane, first_index, search, query_in(starts[lane]));
        for (int32_t copy = starts[lane] + 1; copy < starts[lane + 1]; ++copy) {
          copy_nearest<T>(search, query_in(starts[lane]), query_in(copy));
        }
      }
    });
  });
}

}  // namespace voxops::ops::points::knn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
