// Bounds on squared distances from dot products, at one FMA a column where the exact sum takes
// three operations.
//
// With c a point of the cloud, P = |p - c|², Q = |q - c|² and S = Σ |c (q - c)|,
//   |p - q|² = P + Q + 2 c·(q - c) - 2 p·(q - c).
// Computed in D columns, the two sides differ by less than 4 (D + 4) ε (P + Q + S), plus what
// underflows. So it grows with the cloud's distance from the origin, not with its square. Where a
// term could overflow it is made NaN, and a bound of NaN rules nothing out.
#if defined(VOXOPS_KNN_ESTIMATES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_KNN_ESTIMATES_INL_H
#undef VOXOPS_KNN_ESTIMATES_INL_H
#else
#define VOXOPS_KNN_ESTIMATES_INL_H
#endif

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "base/scratch.h"
#include "cpu/real_rows.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "geometry/bvh/node-inl.h"
#include "tensor/clouds.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::knn::HWY_NAMESPACE {

using namespace geometry::bvh::HWY_NAMESPACE;

// The sums of this many points by this many packets of queries stay in registers.
inline constexpr int64_t kTilePoints = 6;
inline constexpr int64_t kTilePackets = 2;

// The error that a term of this size may bring, or NaN.
template <class D>
HWY_INLINE hn::Vec<D> error_of(D d, hn::Vec<D> term, int64_t columns) {
  using R = hn::TFromD<D>;
  using Limits = std::numeric_limits<R>;
  const R roundings = 4 * static_cast<R>(columns + 4);
  const R largest = roundings * Limits::epsilon() < R{0.125} ? Limits::max() / 32 : -1;
  const auto error = hn::MulAdd(term, hn::Set(d, roundings * Limits::epsilon()),
                                hn::Set(d, roundings * Limits::min()));
  return hn::IfThenElse(hn::Le(term, hn::Set(d, largest)), error, hn::NaN(d));
}

// The points as rows of R, each with its share of the bounds.
template <class R>
class PointTerms {
 public:
  PointTerms(const Clouds& clouds, const Context& context)
      : columns_(clouds.table().columns()),
        rows_(clouds.table(), 1, context),
        centres_(context, clouds.count()),
        terms_(context, 2, clouds.total()) {
    for (int64_t cloud = 0; cloud < clouds.count(); ++cloud) {
      centres_[cloud] = typical_row(clouds.rows(cloud));
    }
    Team(context, clouds.table().elements())
        .for_each(clouds.total(), [&](int64_t i, int /*thread*/) HWY_ATTR {
          const hn::CappedTag<R, 1> one;
          const R term = squared_offset(row(i), centre(clouds.cloud_of(i)));
          terms_.row(1)[i] = hn::GetLane(error_of(one, hn::Set(one, term), columns_));
          terms_.row(0)[i] = term - error(i);
        });
  }

  int64_t columns() const { return columns_; }
  const R* row(int64_t index) const { return rows_.first() + index * rows_.stride(); }
  const R* centre(int64_t cloud) const { return row(centres_[cloud]); }  // if it is not empty
  R lowest(int64_t index) const { return terms_.row(0)[index]; }         // P, less its error
  R error(int64_t index) const { return terms_.row(1)[index]; }

 private:
  // Of a few rows, the one that is closest to the next, so that it is seldom an outlier or NaN.
  int64_t typical_row(Range rows) const {
    const int64_t step = 1 + rows.size() / 16;
    int64_t best = rows.begin;
    R least = std::numeric_limits<R>::infinity();
    for (int64_t i = rows.begin; i + step < rows.end; i += step) {
      if (const R square = squared_offset(row(i), row(i + step)); square < least) {
        least = square;
        best = i;
      }
    }
    return best;
  }

  R squared_offset(const R* a, const R* b) const {
    const NodeTag<R> d;
    auto sum = hn::Zero(d);
    for (int64_t i = 0; i < columns_; i += kLanes<NodeTag<R>>) {
      const auto offset = hn::LoadN(d, a + i, columns_ - i) - hn::LoadN(d, b + i, columns_ - i);
      sum = hn::MulAdd(offset, offset, sum);
    }
    return hn::ReduceSum(d, sum);
  }

  int64_t columns_;
  RealRows<R> rows_;
  Scratch<int64_t> centres_;
  Scratch<R> terms_;
};

// Two packets of queries, column by column. Spare lanes repeat the last query.
template <class R>
class QueryTerms {
 public:
  using D = NodeTag<R>;
  using Packets = std::array<hn::Vec<D>, kTilePackets>;
  static constexpr int64_t kQueries = kTilePackets * kLanes<D>;

  static int64_t workspace_size(int64_t columns) { return 2 * columns * kQueries; }

  QueryTerms(const ConstTable& table, Range rows, const R* centre, R* workspace)
      : columns_(table.columns()), queries_(workspace), factors_(workspace + columns_ * kQueries) {
    const D d;
    read_tile(table, 0, rows, {0, columns_}, column_major(queries_, kQueries));
    for (R* column = queries_; column < factors_; column += kQueries) {
      std::fill(column + rows.size(), column + kQueries, R{column[rows.size() - 1]});
    }
    for (int64_t packet = 0; packet < kTilePackets; ++packet) {
      auto square = hn::Zero(d), product = square, spread = square;
      for (int64_t column = 0; column < columns_; ++column) {
        const auto c = hn::Set(d, centre[column]), offset = coordinates(column, packet) - c;
        hn::Store(offset * hn::Set(d, -2), d, factors_ + column * kQueries + packet * kLanes<D>);
        square = hn::MulAdd(offset, offset, square);
        product = hn::MulAdd(c, offset, product);
        spread = spread + hn::Abs(c * offset);
      }
      error_[packet] = error_of(d, square + spread, columns_);
      lowest_[packet] = square + product + product - error_[packet];
    }
  }

  HWY_INLINE hn::Vec<D> coordinates(int64_t column, int64_t packet) const {
    return hn::Load(D(), queries_ + column * kQueries + packet * kLanes<D>);
  }

  // Lower bounds for the points from `rows.begin` on. Those past its end repeat the last.
  HWY_INLINE std::array<Packets, kTilePoints> lower_bounds(const PointTerms<R>& points,
                                                           Range rows) const {
    const D d;
    std::array<const R*, kTilePoints> own;
    std::array<Packets, kTilePoints> sums;
    HWY_UNROLL(8)
    for (int64_t i = 0; i < kTilePoints; ++i) {
      const int64_t row = std::min(rows.begin + i, rows.end - 1);
      own[i] = points.row(row);
      const auto lowest = hn::Set(d, points.lowest(row));
      sums[i] = {lowest_[0] + lowest, lowest_[1] + lowest};
    }
    const R* factors = factors_;
    HWY_UNROLL(2)
    for (int64_t column = 0; column < columns_; ++column, factors += kQueries) {
      const auto first = hn::Load(d, factors), second = hn::Load(d, factors + kLanes<D>);
      HWY_UNROLL(8)
      for (int64_t i = 0; i < kTilePoints; ++i) {
        const auto p = hn::Set(d, own[i][column]);
        sums[i] = {hn::MulAdd(p, first, sums[i][0]), hn::MulAdd(p, second, sums[i][1])};
      }
    }
    return sums;
  }

  // From a lower bound for a point whose own error is at most `point_error`. Never NaN.
  HWY_INLINE hn::Vec<D> upper_bound(int64_t packet, hn::Vec<D> lower, R point_error) const {
    const D d;
    const auto upper = lower + hn::Set(d, 2) * (error_[packet] + hn::Set(d, point_error));
    return hn::IfThenElse(hn::IsNaN(upper), hn::Inf(d), upper);
  }

 private:
  Packets lowest_;
  Packets error_;
  int64_t columns_;
  R* queries_;
  R* factors_;  // -2 (q - c)
};

}  // namespace voxops::ops::points::knn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
