// Sort by key on the CPU: a stable, parallel counting sort, and a radix sort made of it.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>

#include "base/range.h"
#include "base/scratch.h"
#include "cpu/team.h"

namespace voxops::primitives::sort {

// Each batch element's items are sorted on their own.
struct SortSizes {
  int64_t batches;
  int64_t items;
  int64_t keys;
};

// The caller reads and moves the items, a chunk at a time:
//   count(batch, items, counts)     adds one to `counts[key]` for each
//   ended(batch, key, end)          is told where each key's items will end
//   scatter(batch, items, cursors)  puts each at `cursors[key]++`
template <class Offset, class Count, class Ended, class Scatter>
void counting_sort(const SortSizes& sizes, const cpu::Team& team, const Context& context,
                   const Count& count, const Ended& ended, const Scatter& scatter) {
  // Each chunk has a histogram of every key, so limit the chunks to keep those smaller than the
  // items.
  const int64_t affordable = 1 + 2 * sizes.items / std::max<int64_t>(sizes.keys, 1);
  const int64_t wanted = ceil_div(team.size(), std::max<int64_t>(sizes.batches, 1));
  const auto chunks = Pieces::at_most(std::min(wanted, affordable), sizes.items);
  const int64_t per_batch = chunks.count();
  const Scratch<Offset> cursors(context, sizes.batches * per_batch, sizes.keys);

  team.for_each(sizes.batches * per_batch, [&](int64_t task, int /*thread*/) {
    std::fill_n(cursors.row(task), sizes.keys, 0);
    count(task / per_batch, chunks[task % per_batch], cursors.row(task));
  });
  team.for_each(sizes.batches, [&](int64_t batch, int /*thread*/) {
    Offset end = 0;
    for (int64_t key = 0; key < sizes.keys; ++key) {
      for (int64_t task = batch * per_batch; task < (batch + 1) * per_batch; ++task) {
        end += std::exchange(cursors.row(task)[key], end);
      }
      ended(batch, key, end);
    }
  });
  team.for_each(sizes.batches * per_batch, [&](int64_t task, int /*thread*/) {
    scatter(task / per_batch, chunks[task % per_batch], cursors.row(task));
  });
}

struct Keyed {
  uint64_t key;
  int64_t value;
};

constexpr uint64_t key_of(Keyed item) { return item.key; }
constexpr uint64_t key_of(uint64_t item) { return item; }

// Stable. The keys may differ only in the bits of `varying`, and the others cost nothing.
template <class Item>
void radix_sort(Scratch<Item>& items, int64_t count, uint64_t varying, const Context& context) {
  if (varying == 0) return;
  // As few passes as keep the histograms in L1, and smaller than the items.
  const int widest = std::clamp<int>(std::bit_width(static_cast<uint64_t>(count)) - 3, 6, 11);
  const int span = std::bit_width(varying) - std::countr_zero(varying);
  const uint64_t digits = uint64_t{1} << ceil_div(span, ceil_div(span, widest));
  Scratch<Item> spare(context, count);
  const cpu::Team team(context, 4 * count);
  for (; varying != 0; std::swap(items, spare)) {
    const int shift = std::countr_zero(varying);
    varying &= ~((digits - 1) << shift);
    const auto digit = [=](Item item) { return key_of(item) >> shift & (digits - 1); };
    counting_sort<int64_t>(
        {1, count, static_cast<int64_t>(digits)}, team, context,
        [digit, from = items.data()](int64_t /*batch*/, Range own, int64_t* __restrict counts) {
          for (int64_t i = own.begin; i < own.end; ++i) ++counts[digit(from[i])];
        },
        [](int64_t /*batch*/, int64_t /*key*/, int64_t /*end*/) {},
        [&](int64_t /*batch*/, Range own, int64_t* __restrict cursors) {
          const Item* from = items.data();
          Item* __restrict to = spare.data();
          for (int64_t i = own.begin; i < own.end; ++i) to[cursors[digit(from[i])]++] = from[i];
        });
  }
}

// `item(0)` to `item(count - 1)`, sorted stably by key.
template <class MakeItem>
Scratch<Keyed> sorted_by_key(int64_t count, const MakeItem& item, const Context& context) {
  Scratch<Keyed> items(context, count);
  if (count == 0) return items;
  const uint64_t first = item(0).key;
  std::atomic<uint64_t> varying = 0;
  std::atomic<bool> in_order = true;
  cpu::Team(context, 4 * count).for_ranges(count, [&](Range own, int /*thread*/) {
    uint64_t differences = 0, before = item(std::max<int64_t>(own.begin - 1, 0)).key;
    bool rising = true;
    for (int64_t i = own.begin; i < own.end; ++i) {
      const Keyed made = item(i);
      items[i] = made;
      differences |= made.key ^ first;
      rising &= std::exchange(before, made.key) <= made.key;
    }
    varying |= differences;
    if (!rising) in_order = false;
  });
  if (!in_order) radix_sort(items, count, varying, context);
  return items;
}

// Calls `visit(number, run)` for each run of equal items among `count` sorted ones, and returns how
// many there are. `differs(i)` says whether item i is not item i - 1.
template <class Differs, class Visit>
int64_t for_each_run(int64_t count, const Differs& differs, const Visit& visit,
                     const Context& context) {
  const cpu::Team team(context, 4 * count);
  const auto chunks = Pieces::at_most(team.tasks_wanted(), count);
  const auto starts_run = [&](int64_t i) { return i == 0 || differs(i); };
  const Scratch<int64_t> firsts(context, chunks.count() + 1);
  team.for_each(chunks.count(), [&](int64_t chunk, int /*thread*/) {
    int64_t runs = 0;
    for (int64_t i = chunks[chunk].begin; i < chunks[chunk].end; ++i) runs += starts_run(i) ? 1 : 0;
    firsts[chunk + 1] = runs;
  });
  firsts[0] = 0;
  std::partial_sum(firsts.data(), firsts.data() + chunks.count() + 1, firsts.data());
  team.for_each(chunks.count(), [&](int64_t chunk, int /*thread*/) {
    int64_t end = chunks[chunk].begin;
    while (end < chunks[chunk].end && !starts_run(end)) ++end;
    for (int64_t number = firsts[chunk]; number < firsts[chunk + 1]; ++number) {
      const int64_t begin = end++;
      while (end < count && !differs(end)) ++end;
      visit(number, Range{begin, end});
    }
  });
  return firsts[chunks.count()];
}

}  // namespace voxops::primitives::sort
