// A caller's tables of maps, as the CPU reads them.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <variant>

#include "base/scratch.h"
#include "primitives/bilinear/bilinear.h"

namespace voxops::primitives::bilinear {

inline UncheckedMap read_map(const MapTables& tables, int64_t index) {
  const ConstMatrix shape = tables.shapes.at(0, index);
  return {tables.starts.at(0, index).index_at(0, 0), shape.index_at(0, 0), shape.index_at(0, 1)};
}

// The map of each of `count` samples, which may span several sums, for vector loads.
class MapColumns {
 public:
  MapColumns(const Job& job, int64_t count, const Context& context) : columns_(context, 3, count) {
    const auto* tables = std::get_if<MapTables>(&job.maps);
    const int64_t run = tables == nullptr ? count : tables->samples_each;
    for_each_piece({0, count}, run, [&](Range samples) {
      const Map map = tables == nullptr
                          ? std::get<Map>(job.maps)
                          : read_map(*tables, samples.begin / run % tables->starts.rows())
                                .within(job.sizes.rows);
      const std::array fields{map.start, map.height, map.width};
      for (int i = 0; i < 3; ++i) {
        std::fill_n(columns_.row(i) + samples.begin, samples.size(), fields[i]);
      }
    });
  }

  const int32_t* starts() const { return columns_.row(0); }
  const int32_t* heights() const { return columns_.row(1); }
  const int32_t* widths() const { return columns_.row(2); }

 private:
  Scratch<int32_t> columns_;
};

}  // namespace voxops::primitives::bilinear
