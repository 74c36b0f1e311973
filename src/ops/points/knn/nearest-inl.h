// The nearest points so far, of a query in each lane.
#if defined(VOXOPS_KNN_NEAREST_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_KNN_NEAREST_INL_H
#undef VOXOPS_KNN_NEAREST_INL_H
#else
#define VOXOPS_KNN_NEAREST_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>

#include "base/scratch.h"
#include "geometry/bvh/node-inl.h"
#include "ops/points/knn/kernels.h"
#include "ops/points/knn/nearest.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::ops::points::knn::HWY_NAMESPACE {

using namespace geometry::bvh::HWY_NAMESPACE;

// A `Neighbour` in each lane.
template <class R>
struct Neighbours {
  using D = NodeTag<R>;
  using I = hn::RebindToSigned<D>;

  hn::Vec<D> distance2;
  hn::Vec<I> id;

  static HWY_INLINE Neighbours at(hn::Vec<D> distance2, int32_t id) {
    return {distance2, hn::Set(I(), id)};
  }
  static HWY_INLINE Neighbours missing() { return at(hn::Inf(D()), Neighbour<R>::kMissing); }

  HWY_INLINE hn::Mask<D> beats(const Neighbours& other) const {
    return hn::Or(
        hn::Lt(distance2, other.distance2),
        hn::And(hn::Eq(distance2, other.distance2), hn::RebindMask(D(), hn::Lt(id, other.id))));
  }
  HWY_INLINE Neighbours where(hn::Mask<D> mask, const Neighbours& otherwise) const {
    return {hn::IfThenElse(mask, distance2, otherwise.distance2),
            hn::IfThenElse(hn::RebindMask(I(), mask), id, otherwise.id)};
  }
};

// The same, to be read and written a lane at a time.
template <class R>
struct NeighbourArrays {
  using D = Neighbours<R>::D;
  using I = Neighbours<R>::I;

  std::array<R, kLanes<D>> distance2;
  std::array<hn::TFromD<I>, kLanes<D>> id;

  HWY_INLINE Neighbours<R> load() const {
    return {hn::LoadU(D(), distance2.data()), hn::LoadU(I(), id.data())};
  }
  HWY_INLINE void store(const Neighbours<R>& lanes) {
    hn::StoreU(lanes.distance2, D(), distance2.data());
    hn::StoreU(lanes.id, I(), id.data());
  }
  Neighbour<R> operator[](int lane) const {
    return {distance2[lane], static_cast<int32_t>(id[lane])};
  }
};

// For a small k: a sorted array in each lane, into which all lanes insert at once.
template <class R>
class SortedLanes {
 public:
  static constexpr int64_t kMaxK = 128;

  explicit SortedLanes(int64_t k) : k_(k) {
    for (int64_t rank = 0; rank < k; ++rank) ranks_[rank].store(Neighbours<R>::missing());
  }

  HWY_INLINE Neighbours<R> worst() const { return ranks_[k_ - 1].load(); }

  // Each comparison is with the candidates, so that none waits for the one before.
  HWY_INLINE void offer(const Neighbours<R>& candidates) {
    constexpr int64_t kSkip = 8;  // ranks that are passed over at once if no lane beats the last
    int64_t rank = 0;
    while (rank + kSkip < k_ &&
           hn::AllFalse(NodeTag<R>(), candidates.beats(ranks_[rank + kSkip - 1].load()))) {
      rank += kSkip;
    }
    for (Neighbours<R> carried = candidates; rank < k_; ++rank) {
      const Neighbours<R> held = ranks_[rank].load();
      const auto better = candidates.beats(held);
      ranks_[rank].store(carried.where(better, held));
      carried = held.where(better, carried);
    }
  }

  template <class Write>
  void take_all(int lane, const Write& write) const {
    for (int64_t rank = 0; rank < k_; ++rank) ranks_[rank][lane].report(rank, write);
  }

 private:
  int64_t k_;
  std::array<NeighbourArrays<R>, kMaxK> ranks_;
};

// For any k: a heap for each of the first `lanes`. The others must be offered nothing that wins.
template <class R>
class HeapLanes {
 public:
  HeapLanes(int64_t k, int64_t lanes, Neighbour<R>* workspace) {
    worst_.store(Neighbours<R>::missing());
    for (int64_t lane = 0; lane < lanes; ++lane) heaps_[lane] = {workspace + lane * k, k};
  }

  HWY_INLINE Neighbours<R> worst() const { return worst_.load(); }

  HWY_INLINE void offer(const Neighbours<R>& candidates) {
    NeighbourArrays<R> offered;
    offered.store(candidates);
    for (auto bits = hn::BitsFromMask(D(), candidates.beats(worst())); bits != 0;
         bits &= bits - 1) {
      const int lane = std::countr_zero(bits);
      heaps_[lane].offer(offered[lane]);
      worst_.distance2[lane] = heaps_[lane].worst().distance2;
      worst_.id[lane] = heaps_[lane].worst().id;
    }
  }

  template <class Write>
  void take_all(int lane, const Write& write) {
    heaps_[lane].take_all(write);
  }

 private:
  using D = NodeTag<R>;

  NeighbourArrays<R> worst_;
  std::array<Nearest<R>, kLanes<D>> heaps_;
};

// Queues candidates lane by lane, for when each suits few lanes. One offer then serves them all.
template <class R, class Best>
class LaneQueues {
 public:
  explicit LaneQueues(Best& nearest) : nearest_(nearest) {}

  HWY_INLINE void add(const Neighbours<R>& candidates, hn::Mask<NodeTag<R>> lanes) {
    NeighbourArrays<R> offered;
    offered.store(candidates);
    for (auto bits = hn::BitsFromMask(NodeTag<R>(), lanes); bits != 0; bits &= bits - 1) {
      const int lane = std::countr_zero(bits), place = lengths_[lane]++;
      if (place == longest_) places_[longest_++].store(Neighbours<R>::missing());
      places_[place].distance2[lane] = offered.distance2[lane];
      places_[place].id[lane] = offered.id[lane];
    }
    if (longest_ == kCapacity) flush();
  }

  void flush() {
    for (int place = 0; place < longest_; ++place) nearest_.offer(places_[place].load());
    lengths_ = {};
    longest_ = 0;
  }

 private:
  static constexpr int kCapacity = 32;

  Best& nearest_;
  std::array<NeighbourArrays<R>, kCapacity> places_;
  std::array<int, kLanes<NodeTag<R>>> lengths_{};
  int longest_ = 0;
};

// Chooses between `SortedLanes` and `HeapLanes`, and holds the heaps of a few packets for each
// thread.
template <class R>
class NearestLanes {
 public:
  NearestLanes(const Search& search, int64_t packets, int64_t threads, const Context& context)
      : k_(search.k()),
        heaps_(context, k_ <= SortedLanes<R>::kMaxK ? 0 : threads,
               std::min(packets * kLanes<NodeTag<R>>, search.queries.total()) * k_) {}

  // Calls `body(make)`, where `make(first lane, lanes)` gives an empty one for those lanes.
  template <class Body>
  HWY_INLINE void on(int thread, const Body& body) const {
    if (k_ <= SortedLanes<R>::kMaxK) {
      return body([&](int64_t /*first*/, int64_t /*lanes*/)
                      HWY_ATTR { return SortedLanes<R>(k_); });
    }
    body([&](int64_t first, int64_t lanes)
             HWY_ATTR { return HeapLanes<R>(k_, lanes, heaps_.row(thread) + first * k_); });
  }

 private:
  int64_t k_;
  Scratch<Neighbour<R>> heaps_;
};

template <class T, class Best>
HWY_INLINE void write_nearest(Best& nearest, int lane, int64_t first_index, const Search& search,
                              int64_t query) {
  T* distances = static_cast<T*>(search.distances.data()) + query * search.k();
  int64_t* indices = search.indices + query * search.k();
  nearest.take_all(lane, [&](int64_t rank, Real<T> distance, int64_t id) HWY_ATTR {
    store_one(distance, distances + rank);
    indices[rank] = first_index + id;
  });
}

template <class T>
void copy_nearest(const Search& search, int64_t from, int64_t to) {
  const int64_t k = search.k();
  auto* distances = static_cast<T*>(search.distances.data());
  copy_row(distances + from * k, k, distances + to * k);
  copy_row(search.indices + from * k, k, search.indices + to * k);
}

}  // namespace voxops::ops::points::knn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
