// In more than three dimensions, where a tree prunes little: filter and refine. A lane is a query.
// Dot products bound its distance to a block of points. The k-th least upper bound then rules out
// all but about k of them, and only the rest are measured exactly.
#if defined(VOXOPS_KNN_BY_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_KNN_BY_PRODUCTS_INL_H
#undef VOXOPS_KNN_BY_PRODUCTS_INL_H
#else
#define VOXOPS_KNN_BY_PRODUCTS_INL_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "cpu/counted_work.h"
#include "cpu/ragged.h"
#include "ops/points/knn/estimates-inl.h"
#include "ops/points/knn/nearest-inl.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::knn::HWY_NAMESPACE {

// Their lower bounds stay in the second-level cache.
inline constexpr int64_t kBlockPoints = 4096;

// The k-th least of the values so far, in each lane. It stays infinite for a k that is too large to
// repay the insertions.
template <class D>
class KthLeast {
 public:
  explicit KthLeast(int64_t k) : k_(std::min(k, kMaxK + 1)) {
    std::fill_n(least_.begin(), k_, hn::Inf(D()));
  }

  HWY_INLINE hn::Vec<D> value() const { return least_[k_ - 1]; }

  HWY_INLINE void offer(hn::Vec<D> values) {
    if (k_ > kMaxK || hn::AllFalse(D(), hn::Lt(values, value()))) return;
    for (int64_t i = k_ - 1; i > 0; --i) {
      least_[i] = hn::Min(least_[i], hn::Max(least_[i - 1], values));
    }
    least_[0] = hn::Min(least_[0], values);
  }

 private:
  static constexpr int64_t kMaxK = 128;

  std::array<hn::Vec<D>, kMaxK + 1> least_;
  int64_t k_;
};

template <class R>
class FilteredScan {
 public:
  using D = NodeTag<R>;
  static constexpr int64_t kQueries = QueryTerms<R>::kQueries;

  // For clouds of at most `longest` points.
  static int64_t workspace_size(int64_t columns, int64_t longest) {
    return QueryTerms<R>::workspace_size(columns) +
           (std::min(longest, kBlockPoints) + kTilePoints) * kQueries;
  }

  FilteredScan(const PointTerms<R>& points, const Search& search, int64_t cloud, Range queries,
               R* workspace)
      : queries_(search.queries.table(), queries, points.centre(cloud), workspace),
        limits_{KthLeast<D>(search.k()), KthLeast<D>(search.k())},
        points_(points),
        first_row_(search.points.rows(cloud).begin),
        k_(search.k()),
        lower_(workspace + QueryTerms<R>::workspace_size(points.columns())) {}

  // Stores the block's lower bounds. Only the nearest of each group of points offers an upper one,
  // which loses little while there are several times k groups.
  void filter(Range block) {
    const D d;
    const int64_t group = round_up(1 + block.size() / 8 / k_, kTilePoints);
    for_each_piece(block, group, [&](Range rows) HWY_ATTR {
      typename QueryTerms<R>::Packets least{hn::Inf(d), hn::Inf(d)};
      for (int64_t row = rows.begin; row < rows.end; row += kTilePoints) {
        const auto tile = queries_.lower_bounds(points_, {row, rows.end});
        HWY_UNROLL(16)
        for (int64_t i = 0; i < kTilePoints * kTilePackets; ++i) {
          const int64_t point = i / kTilePackets, packet = i % kTilePackets;
          const auto bound = tile[point][packet];
          hn::Store(bound, d, lower(row - block.begin + point, packet));
          least[packet] = hn::IfThenElse(hn::Lt(bound, least[packet]), bound, least[packet]);
        }
      }
      R error = 0;  // of the points that can be the least, as a NaN is passed over here too
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        error = std::max(error, points_.error(row));
      }
      for (int64_t packet = 0; packet < kTilePackets; ++packet) {
        limits_[packet].offer(queries_.upper_bound(packet, least[packet], error));
      }
    });
  }

  // Offers `nearest` the points of the block that may be among the nearest to one of `lanes`.
  template <class Best>
  void refine(Range block, int64_t packet, hn::Mask<D> lanes, Best& nearest) const {
    const D d;
    const auto limit = hn::Min(limits_[packet].value(), nearest.worst().distance2);
    std::array<int32_t, kBlockPoints + kTogether> ids;
    int64_t count = 0;
    for (int64_t i = 0; i < block.size(); ++i) {
      const auto too_far = hn::Gt(hn::Load(d, lower(i, packet)), limit);
      ids[count] = static_cast<int32_t>(block.begin - first_row_ + i);
      count += hn::AllFalse(d, hn::AndNot(too_far, lanes)) ? 0 : 1;
    }
    std::fill_n(&ids[count], kTogether, 0);
    LaneQueues<R, Best> queues(nearest);
    for (int64_t first = 0; first < count; first += kTogether) {
      const auto squares = measure(&ids[first], packet);
      for (int64_t i = 0; i < std::min(kTogether, count - first); ++i) {
        const auto candidates = Neighbours<R>::at(squares[i], ids[first + i]);
        const auto near = hn::And(hn::Le(squares[i], limit), candidates.beats(nearest.worst()));
        queues.add(candidates, hn::And(lanes, near));
      }
    }
    queues.flush();
    count_work(count);
  }

 private:
  static constexpr int64_t kTogether = 4;  // enough independent sums to hide an addition's latency

  R* lower(int64_t point, int64_t packet) const {
    return lower_ + point * kQueries + packet * kLanes<D>;
  }

  HWY_INLINE std::array<hn::Vec<D>, kTogether> measure(const int32_t* ids, int64_t packet) const {
    const D d;
    std::array<const R*, kTogether> rows;
    std::array<hn::Vec<D>, kTogether> sums;
    for (int64_t i = 0; i < kTogether; ++i) {
      rows[i] = points_.row(first_row_ + ids[i]);
      sums[i] = hn::Zero(d);
    }
    for (int64_t column = 0; column < points_.columns(); ++column) {
      const auto queries = queries_.coordinates(column, packet);
      HWY_UNROLL(4)
      for (int64_t i = 0; i < kTogether; ++i) {
        const auto offset = queries - hn::Set(d, rows[i][column]);
        sums[i] = sums[i] + offset * offset;
      }
    }
    return sums;
  }

  QueryTerms<R> queries_;
  std::array<KthLeast<D>, kTilePackets> limits_;
  const PointTerms<R>& points_;
  int64_t first_row_;
  int64_t k_;
  R* lower_;
};

template <class T>
void search_by_products(const Search& search, const Context& context) {
  using R = Real<T>;
  using D = NodeTag<R>;
  constexpr int64_t kQueries = FilteredScan<R>::kQueries;
  const PointTerms<R> points(search.points, context);
  int64_t longest = 0;
  const RaggedPieces tasks(search.queries.count(), [&](int64_t cloud) {
    longest = std::max(longest, search.points.rows(cloud).size());
    return Pieces{search.queries.rows(cloud).size(), kQueries};
  });
  const int64_t per_task = std::min<int64_t>(longest * (4 + points.columns()), 1 << 20);
  const Team team(context, tasks.count() * per_task + search.distances.elements());
  const int64_t threads = std::min<int64_t>(team.size(), tasks.count());
  const Scratch<R> workspace(context, longest == 0 ? 0 : threads,
                             FilteredScan<R>::workspace_size(points.columns(), longest));
  const NearestLanes<R> nearest_lanes(search, kTilePackets, threads, context);

  team.for_each(tasks.count(), [&](int64_t task, int thread) HWY_ATTR {
    const int64_t cloud = tasks[task].batch, count = tasks[task].items.size();
    const int64_t first = search.queries.rows(cloud).begin + tasks[task].items.begin;
    const Pieces packets{count, kLanes<D>};
    nearest_lanes.on(thread, [&](const auto& make) HWY_ATTR {
      const int64_t split = packets[0].end;
      std::array nearest{make(0, split), make(split, count - split)};
      if (const Range rows = search.points.rows(cloud); rows.size() > 0) {
        FilteredScan<R> scan(points, search, cloud, {first, first + count}, workspace.row(thread));
        for_each_piece(rows, kBlockPoints, [&](Range block) HWY_ATTR {
          team.checkpoint();
          scan.filter(block);
          for (int64_t i = 0; i < packets.count(); ++i) {
            scan.refine(block, i, hn::FirstN(D(), packets[i].size()), nearest[i]);
          }
        });
      }
      for (int i = 0; i < count; ++i) {
        if (search.k() > SortedLanes<R>::kMaxK) team.checkpoint();
        write_nearest<T>(nearest[i / kLanes<D>], i % kLanes<D>, search.points.first_index(cloud),
                         search, first + i);
      }
    });
  });
}

}  // namespace voxops::ops::points::knn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
