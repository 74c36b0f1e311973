// A hash table from integers that are not negative to integers, with linear probing over buckets.
//
// A bucket is a vector of keys and a vector of values, read and written whole. A lookup then takes
// no branch on where its key lies, and depends only on earlier writes to the same bucket.
#if defined(VOXOPS_HASH_CPU_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef VOXOPS_HASH_CPU_INL_H
#undef VOXOPS_HASH_CPU_INL_H
#else
#define VOXOPS_HASH_CPU_INL_H
#endif

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "cpu/simd-inl.h"
#include "primitives/hash/hash.h"

HWY_BEFORE_NAMESPACE();
namespace voxops::primitives::hash::HWY_NAMESPACE {

using namespace cpu::HWY_NAMESPACE;

// Does not own its buckets, and is small: pass it by value, so that stores cannot alias it.
template <class Int>
class HashTable {
 public:
  using D = hn::CappedTag<Int, kCacheLine / 2 / sizeof(Int)>;

  struct Bucket {
    std::array<Int, kLanes<D>> keys;  // the empty slots last
    std::array<Int, kLanes<D>> values;
  };

  // The bucket that holds a key, or else has an empty slot for it.
  class Probe {
   public:
    HWY_INLINE Probe(Bucket& bucket, Int key)
        : bucket_(bucket), key_(hn::Set(D(), key)), keys_(hn::Load(D(), bucket.keys.data())) {}

    HWY_INLINE bool found() const { return !hn::AllFalse(D(), matches()); }

    // Of a key that was found.
    HWY_INLINE Int value() const {
      return hn::GetLane(hn::Compress(hn::Load(D(), bucket_.values.data()), matches()));
    }

    // Inserts the key with `initial` unless it was found, and then updates its value:
    // `update(values, own)` returns the bucket's values, changed only in the lane of `own`.
    // Returns the value before that update.
    template <class Update>
    HWY_INLINE Int upsert(Int initial, const Update& update) const {
      const D d;
      const auto own = hn::SetOnlyFirst(usable());
      const auto values =
          hn::IfThenElse(empties(), hn::Set(d, initial), hn::Load(d, bucket_.values.data()));
      hn::Store(hn::IfThenElse(own, key_, keys_), d, bucket_.keys.data());
      hn::Store(update(values, own), d, bucket_.values.data());
      return hn::GetLane(hn::Compress(values, own));
    }

   private:
    friend HashTable;

    HWY_INLINE hn::Mask<D> matches() const { return hn::Eq(keys_, key_); }
    HWY_INLINE hn::Mask<D> empties() const { return hn::Eq(keys_, hn::Set(D(), kEmpty)); }
    HWY_INLINE hn::Mask<D> usable() const { return hn::Or(matches(), empties()); }

    Bucket& bucket_;
    hn::Vec<D> key_;
    hn::Vec<D> keys_;
  };

  // A power of two that leaves the table at most half full.
  static int64_t buckets_for(int64_t keys) {
    return int64_t{1} << std::bit_width(static_cast<uint64_t>(2 * keys / kLanes<D> + 1));
  }

  // Starts empty. `count` comes from `buckets_for`.
  HashTable(Bucket* buckets, int64_t count)
      : buckets_(buckets), bits_(std::countr_zero(static_cast<uint64_t>(count))) {
    Bucket empty{};
    empty.keys.fill(kEmpty);
    std::fill_n(buckets, count, empty);
  }

  // Of any integer, even one that is no key.
  HWY_INLINE void prefetch(int64_t key) const {
    __builtin_prefetch(buckets_ + home_of(key, bits_));
  }

  HWY_INLINE Probe probe(int64_t key) const {
    for (int64_t i = home_of(key, bits_);; i = (i + 1) & ((int64_t{1} << bits_) - 1)) {
      const Probe candidate(buckets_[i], static_cast<Int>(key));
      if (!hn::AllFalse(D(), candidate.usable())) return candidate;
    }
  }

 private:
  static constexpr Int kEmpty = -1;

  Bucket* buckets_;
  int bits_;
};

}  // namespace voxops::primitives::hash::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
