// Half-open ranges of indices, and how to cut them into pieces.
#pragma once

#include <algorithm>
#include <cstdint>

namespace voxops::inline base {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

struct Range {
  int64_t begin;
  int64_t end;

  constexpr int64_t size() const { return end - begin; }
};

// Calls `visit(piece)` for each piece of `step` in turn; the last may be shorter.
template <class Visit>
void for_each_piece(Range whole, int64_t step, const Visit& visit) {
  for (int64_t begin = whole.begin; begin < whole.end; begin += step) {
    visit(Range{begin, std::min(begin + step, whole.end)});
  }
}

// [0, total) in pieces of `step`; the last may be shorter.
struct Pieces {
  int64_t total;
  int64_t step;

  // At most `count` pieces of about equal size.
  static constexpr Pieces at_most(int64_t count, int64_t total) {
    return {total, std::max<int64_t>(ceil_div(total, std::max<int64_t>(count, 1)), 1)};
  }

  constexpr int64_t count() const { return ceil_div(total, step); }
  constexpr Range operator[](int64_t piece) const {
    return {piece * step, std::min((piece + 1) * step, total)};
  }
};

}  // namespace voxops::inline base
