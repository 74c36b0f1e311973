// One of the tables of `link_sites`, as the sparse operators read it. Users store and edit these,
// so every entry is tested against the rows that there are.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/check.h"

namespace voxops::ops {

class Rulebook {
 public:
  // `table` must be (taps, sites), and its entries name some of `rows` rows.
  Rulebook(const Check& check, std::string_view name, const ConstView& table, int64_t sites,
           int64_t rows);

  constexpr int64_t taps() const { return taps_; }
  constexpr int64_t sites() const { return sites_; }
  constexpr const int32_t* operator[](int64_t tap) const { return first_ + tap * stride_; }

  // As unsigned numbers, the entries that name a row are those below this.
  constexpr uint32_t limit() const { return limit_; }
  constexpr bool names_row(int32_t entry) const { return static_cast<uint32_t>(entry) < limit_; }

 private:
  const int32_t* first_;
  int64_t taps_;
  int64_t sites_;
  int64_t stride_;
  uint32_t limit_;
};

}  // namespace voxops::ops
