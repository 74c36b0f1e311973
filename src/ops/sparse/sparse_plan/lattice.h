// Sites as integer keys that sort as their coordinates do. The grid is padded, so that stepping to
// a tap is adding a constant, and a step off the grid lands on no site.
#pragma once

#include <array>
#include <cstdint>

#include "base/divisor.h"

namespace voxops::ops::sparse::sparse_plan {

inline constexpr int kMaxAxes = 4;

struct Axis {
  int64_t inputs;   // cells
  int64_t outputs;  // cells
  int64_t padding;
  Divisor kernel;
  Divisor stride;
  Divisor dilation;
  Divisor padded;  // cells, in a key
  int64_t reach;   // the most outputs that read one input

  // Calls `visit(output)` for each that reads this input.
  template <class Visit>
  constexpr void for_each_reader(int64_t input, const Visit& visit) const {
    int64_t start = input + padding;  // of the window, at each tap
    for (int64_t tap = 0; tap < kernel.value() && start >= 0; ++tap, start -= dilation.value()) {
      const int64_t output = start / stride;
      if (output * stride.value() == start && output < outputs) visit(output);
    }
  }
};

enum class Side : uint8_t { kInputs, kOutputs };

struct Lattice {
  int rank;
  std::array<Axis, kMaxAxes> axes;
  int64_t samples;  // that a key has room for
  int64_t cells;    // of a padded grid
  int64_t taps;
  int64_t reach;  // the product of the axes'

  // An input's own key, or for an output that of its window's corner before padding. Returns -1 for
  // a site outside the grid. `coordinate(column)` reads its row.
  template <class Coordinate>
  constexpr int64_t key_of(Side side, const Coordinate& coordinate) const {
    auto key = static_cast<uint64_t>(coordinate(0));
    bool inside = key < static_cast<uint64_t>(samples);
    for (int i = 0; i < rank; ++i) {
      const Axis& axis = axes[i];
      const auto place = static_cast<uint64_t>(coordinate(1 + i));
      inside &= place < static_cast<uint64_t>(side == Side::kInputs ? axis.inputs : axis.outputs);
      key = key * axis.padded.value() + place * (side == Side::kInputs ? 1 : axis.stride.value());
    }
    return inside ? static_cast<int64_t>(key) : -1;
  }

  // From an output's key to that of the input at this tap.
  constexpr int64_t offset_of(int64_t tap) const {
    int64_t offset = 0, pitch = 1;
    for (int i = rank - 1; i >= 0; --i) {
      const Axis& axis = axes[i];
      offset += (tap % axis.kernel * axis.dilation.value() - axis.padding) * pitch;
      tap = tap / axis.kernel;
      pitch *= axis.padded.value();
    }
    return offset;
  }

  // The inverse of `key_of` for an input.
  constexpr void write_site(int64_t key, int32_t* to) const {
    for (int i = rank - 1; i >= 0; --i) {
      to[1 + i] = static_cast<int32_t>(key % axes[i].padded);
      key = key / axes[i].padded;
    }
    to[0] = static_cast<int32_t>(key);
  }
};

}  // namespace voxops::ops::sparse::sparse_plan
