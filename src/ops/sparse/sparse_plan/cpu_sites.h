// Reads a caller's sites on the CPU, and refuses those that are wrong.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/check.h"
#include "ops/sparse/sparse_plan/lattice.h"
#include "tensor/table.h"

namespace voxops::ops::sparse::sparse_plan {

class SiteReader {
 public:
  SiteReader(const ConstTable& coords, const Lattice& lattice, Side side, const Check& check)
      : coords_(coords.at(0, 0)),
        rows_(coords.rows()),
        lattice_(lattice),
        side_(side),
        check_(check) {}

  int64_t rows() const { return rows_; }

  int64_t at(int64_t row, int64_t column) const { return coords_.index_at(row, column); }

  int64_t checked_key(int64_t row) const {
    const int64_t key = key_of(row);
    if (key < 0) refuse_first_outside();
    return key;
  }

  [[noreturn]] void refuse_repeat(int64_t first, int64_t second) const {
    check_.bad_value(
        name(), "not repeat a site",
        site(first) + " in rows " + std::to_string(first) + " and " + std::to_string(second));
  }

 private:
  int64_t key_of(int64_t row) const {
    return lattice_.key_of(side_, [&](int column) { return at(row, column); });
  }

  // The first, whichever thread came upon one.
  [[noreturn, gnu::cold]] void refuse_first_outside() const {
    int64_t row = 0;
    while (key_of(row) >= 0) ++row;
    std::array<int64_t, kMaxAxes> sizes{};
    for (int i = 0; i < lattice_.rank; ++i) {
      sizes[i] = side_ == Side::kInputs ? lattice_.axes[i].inputs : lattice_.axes[i].outputs;
    }
    const bool has_sample = at(row, 0) >= 0 && at(row, 0) < lattice_.samples;
    check_.bad_value(
        name(),
        has_sample ? "lie inside the grid " + to_string(Dims(std::span(sizes).first(lattice_.rank)))
                   : "start with a sample in [0, " + std::to_string(lattice_.samples) + ")",
        site(row) + " in row " + std::to_string(row));
  }

  std::string_view name() const {
    return side_ == Side::kInputs ? "coords" : "the output's coords";
  }

  std::string site(int64_t row) const {
    std::array<int64_t, 1 + kMaxAxes> values{};
    for (int column = 0; column <= lattice_.rank; ++column) values[column] = at(row, column);
    return to_string(Dims(std::span(values).first(1 + lattice_.rank)));
  }

  ConstMatrix coords_;
  int64_t rows_;
  const Lattice& lattice_;
  Side side_;
  const Check& check_;
};

}  // namespace voxops::ops::sparse::sparse_plan
