// Finds rows that repeat an earlier one of their cloud, so that a search for them is made once.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "base/scratch.h"
#include "cpu/ragged.h"
#include "cpu/table_io.h"
#include "cpu/team.h"
#include "tensor/clouds.h"

namespace voxops::cpu {

// For each row, the original that it repeats bit for bit, or else the row itself. Originals are
// looked up in a small cache, so a few copies in thousands are missed.
template <class R, size_t kColumns>
Scratch<int64_t> find_originals(const Clouds& clouds, const Context& context) {
  constexpr int64_t kCached = 4096, kRowsPerTask = 4 * kCached;
  struct Entry {
    uint32_t hash;
    uint32_t row;  // counted from the task's first
  };
  using Bits = std::array<std::conditional_t<sizeof(R) == 4, uint32_t, uint64_t>, kColumns>;
  const auto bits_of = [&](int64_t row) {
    return std::bit_cast<Bits>(read_row<R, kColumns>(clouds.table(), 0, row));
  };

  Scratch<int64_t> originals(context, clouds.total());
  const RaggedPieces pieces(clouds.count(), [&](int64_t cloud) {
    return Pieces{clouds.rows(cloud).size(), kRowsPerTask};
  });
  Team(context, 4 * clouds.total()).for_each(pieces.count(), [&](int64_t task, int /*thread*/) {
    const auto [cloud, items] = pieces[task];
    const int64_t first = clouds.rows(cloud).begin + items.begin;
    const uint64_t entries = std::bit_ceil<uint64_t>(std::min(items.size(), kCached));
    std::array<Entry, kCached> cache;
    std::fill_n(cache.begin(), entries, Entry{0, 0});
    for (int64_t i = 0; i < items.size(); ++i) {
      const Bits bits = bits_of(first + i);
      uint64_t mixed = 0;
      for (const uint64_t word : bits) mixed = (std::rotl(mixed, 32) ^ word) * 0x9E3779B97F4A7C15U;
      const auto hash = static_cast<uint32_t>(mixed >> 32);
      Entry& entry = cache[hash * entries >> 32];
      if (entry.hash != hash || bits_of(first + entry.row) != bits) {
        entry = {hash, static_cast<uint32_t>(i)};
      }
      originals[first + i] = first + entry.row;
    }
  });
  return originals;
}

}  // namespace voxops::cpu
