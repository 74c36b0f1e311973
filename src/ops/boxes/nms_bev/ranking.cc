#include "ops/boxes/nms_bev/ranking.h"

#include <bit>
#include <utility>

#include "cpu/dense_planes.h"
#include "ops/boxes/nms_bev/kernels.h"
#include "primitives/sort/cpu.h"

namespace voxops::ops::boxes::nms_bev {
namespace {

// `item(0)` to `item(count - 1)`, by a stable radix sort that skips the bits that all keys share.
template <class Item>
Scratch<Keyed> sorted_by_key(int64_t count, const Item& item, const Context& context) {
  constexpr uint64_t kDigits = 256;
  Scratch<Keyed> from(context, count);
  uint64_t varying = 0;
  for (int64_t i = 0; i < count; ++i) {
    from[i] = item(i);
    varying |= from[i].key ^ from[0].key;
  }
  Scratch<Keyed> to(context, varying == 0 ? 0 : count);
  const cpu::Team team(context, count);
  for (; varying != 0; std::swap(from, to)) {
    const int shift = std::countr_zero(varying);
    varying &= ~((kDigits - 1) << shift);
    const auto digit = [&](int64_t i) { return (from[i].key >> shift) % kDigits; };
    primitives::sort::counting_sort<int32_t>(
        {1, count, kDigits}, team, context,
        [&](int64_t /*batch*/, Range items, int32_t* counts) {
          for (int64_t i = items.begin; i < items.end; ++i) ++counts[digit(i)];
        },
        [](int64_t /*batch*/, int64_t /*key*/, int32_t /*end*/) {},
        [&](int64_t /*batch*/, Range items, int32_t* cursors) {
          for (int64_t i = items.begin; i < items.end; ++i) to[cursors[digit(i)]++] = from[i];
        });
  }
  return from;
}

}  // namespace

Scratch<Keyed> rank_by_score(const ConstTable& scores, const Context& context) {
  return with_real_type(scores.dtype(), [&]<class R>(R) {
    const cpu::DensePlanes<R> values(scores, false, context);
    return sorted_by_key(
        scores.rows(), [&](int64_t i) { return Keyed{rank_key(values.data()[i]), i}; }, context);
  });
}

Scratch<Keyed> group_by_label(const ConstTable& labels, const Keyed* ranking,
                              const Context& context) {
  const Scratch<int64_t> buffer(context, labels.rows());
  const std::span values = cpu::indices_as_int64(labels, 0, {0, labels.rows()}, buffer.data());
  const auto item = [&](int64_t rank) {
    return Keyed{static_cast<uint64_t>(values[ranking[rank].value]), rank};
  };
  return sorted_by_key(labels.rows(), item, context);
}

}  // namespace voxops::ops::boxes::nms_bev
