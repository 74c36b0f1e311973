// Locates the samples of a few queries of one head, a vector at a time, for the inner loops to
// read.
#if defined(VOXOPS_BILINEAR_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_BILINEAR_TILE_INL_H
#undef VOXOPS_BILINEAR_TILE_INL_H
#else
#define VOXOPS_BILINEAR_TILE_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>

#include "base/scratch.h"
#include "cpu/team.h"
#include "primitives/bilinear/corners-inl.h"
#include "primitives/bilinear/cpu_maps.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::bilinear::HWY_NAMESPACE {

// What a sample's position was made from.
template <class R>
struct alignas(4 * sizeof(R)) Origin {
  int32_t location;  // among its sum's
  std::array<R, 2> pixels_per_unit;
};

// One query's sum for one head, as located in a tile.
template <class R>
struct Sum {
  int64_t index;  // among all (batch, query, head)
  int64_t batch;
  int64_t in_batch;
  int64_t ahead;  // how far on the index of a sum is that comes soon, to prefetch for
  std::span<const int32_t> used;  // the samples that touch a pixel, by their places in the tile
  int32_t first;                  // the place of its first sample, used or not
  const R* weights;               // of that sample

  // Each is indexed by place.
  const std::array<int32_t, 4>* rows;
  const std::array<R, 4>* factors;
  const R* right;
  const R* down;
  const Origin<R>* origins;
};

template <class R>
class Tiles {
  using D = hn::ScalableTag<R>;
  using I = Int32s<D>;

 public:
  Tiles(const Job& job, const Team& team, const Context& context)
      : job_(job),
        team_(team),
        queries_(std::clamp<int64_t>(kSamples / job.sizes.samples, 1, job.sizes.queries)),
        capacity_(round_up(queries_ * job.sizes.samples, kLanes<D>) + kLanes<D>),
        maps_(job, capacity_, context),
        reals_(context, team.size(), kRealsEach * capacity_),
        integers_(context, team.size(), kIntegersEach * capacity_),
        origins_(context, queries_ * job.sizes.samples) {
    for (int64_t place = 0; place < queries_ * job.sizes.samples; ++place) {
      origins_[place] = {static_cast<int32_t>(place % job.sizes.samples / job.sizes.sharing),
                         {pixels_per_unit<R>(job.rule, maps_.widths()[place]),
                          pixels_per_unit<R>(job.rule, maps_.heights()[place])}};
    }
  }

  // Calls `visit(sum)` for each of the queries in turn. Heads are counted through the whole batch.
  template <class Visit>
  HWY_INLINE void for_each_sum(int64_t head, Range queries, int thread, const Visit& visit) const {
    const Sizes n = job_.sizes;
    const Storage tile = storage_of(thread);
    Sum<R> sum{};
    sum.batch = head / n.heads;
    sum.rows = reinterpret_cast<const std::array<int32_t, 4>*>(tile.rows);
    sum.factors = reinterpret_cast<const std::array<R, 4>*>(tile.factors);
    sum.right = tile.right;
    sum.down = tile.down;
    sum.origins = origins_.data();
    for (int64_t first = queries.begin, turn = 1; first < queries.end; first += queries_, ++turn) {
      if (turn % kTilesPerCheckpoint == 0) team_.checkpoint();
      const int64_t count = std::min(queries_, queries.end - first);
      sum.in_batch = first * n.heads + head % n.heads;
      sum.index = sum.batch * n.queries * n.heads + sum.in_batch;
      sum.ahead = std::min(count, n.queries - first - count) * n.heads;
      read_locations(sum.index, count, sum.ahead, tile.xy);
      locate(count * n.samples, tile);
      const int32_t* used = tile.used;
      for (int64_t i = 0; i < count; ++i, sum.index += n.heads, sum.in_batch += n.heads) {
        sum.first = static_cast<int32_t>(i * n.samples);
        sum.weights = weights_of(sum.index);
        const int32_t* begin = used;
        while (*used < sum.first + n.samples) ++used;
        sum.used = {begin, used};
        visit(sum);
      }
    }
  }

 private:
  static constexpr int64_t kSamples = 128;  // unless one sum has more
  static constexpr int64_t kTilesPerCheckpoint = 64;
  static constexpr int64_t kRealsEach = 8, kIntegersEach = 5;

  struct Storage {
    R *xy, *factors, *right, *down;
    int32_t *rows, *used;
  };

  Storage storage_of(int thread) const {
    R* reals = reals_.row(thread);
    int32_t* integers = integers_.row(thread);
    return {reals,    reals + 2 * capacity_,   reals + 6 * capacity_, reals + 7 * capacity_,
            integers, integers + 4 * capacity_};
  }

  const R* weights_of(int64_t index) const {
    return static_cast<const R*>(job_.weights) + index * job_.sizes.samples * job_.sizes.groups;
  }

  // A head's locations and weights lie in short pieces, so those of the next tile are prefetched.
  void read_locations(int64_t index, int64_t count, int64_t ahead, R* to) const {
    const Sizes& n = job_.sizes;
    const int64_t length = 2 * n.locations();
    for (int64_t i = 0; i < count; ++i, index += n.heads) {
      const R* from = static_cast<const R*>(job_.locations) + index * length;
      if (n.heads > 1) {
        prefetch(from + ahead * length, length);
        prefetch(weights_of(index + ahead), n.samples);
      }
      if (n.sharing == 1) {
        copy_row(from, length, to + i * length);
        continue;
      }
      for (const R* xy = from; xy < from + length; xy += 2) {
        for (int64_t copy = 0; copy < n.sharing; ++copy, to += 2) std::copy_n(xy, 2, to);
      }
    }
  }

  // The list of used samples ends with `count`.
  void locate(int64_t count, const Storage& tile) const {
    const D d;
    const I ints;
    std::fill_n(tile.xy + 2 * count, 2 * kLanes<D>, std::numeric_limits<R>::quiet_NaN());
    int32_t* used = tile.used;
    for (int64_t i = 0; i < count; i += kLanes<D>) {
      hn::Vec<D> x, y;
      hn::LoadInterleaved2(d, tile.xy + 2 * i, x, y);
      const auto corners = Corners<R>::around(job_.rule, x, y, hn::LoadU(ints, maps_.starts() + i),
                                              hn::LoadU(ints, maps_.heights() + i),
                                              hn::LoadU(ints, maps_.widths() + i));
      const auto& rows = corners.rows;
      const auto factors = corners.factors();
      hn::StoreInterleaved4(rows[0], rows[1], rows[2], rows[3], ints, tile.rows + 4 * i);
      hn::StoreInterleaved4(factors[0], factors[1], factors[2], factors[3], d,
                            tile.factors + 4 * i);
      hn::StoreU(corners.right, d, tile.right + i);
      hn::StoreU(corners.down, d, tile.down + i);
      const auto touches = hn::Ne(rows[0] & rows[1] & rows[2] & rows[3], hn::Set(ints, kOffMap));
      hn::StoreU(hn::Compress(hn::Iota(ints, i), touches), ints, used);
      used += hn::CountTrue(ints, touches);
    }
    *used = static_cast<int32_t>(count);
  }

  const Job& job_;
  const Team& team_;
  int64_t queries_;   // in a tile
  int64_t capacity_;  // in samples, with a vector to spare
  MapColumns maps_;
  Scratch<R> reals_;
  Scratch<int32_t> integers_;
  Scratch<Origin<R>> origins_;
};

}  // namespace voxops::primitives::bilinear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
