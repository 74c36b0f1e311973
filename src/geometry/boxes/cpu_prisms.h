// Boxes as prisms on the CPU.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "cpu/table_io.h"
#include "geometry/boxes/prism.h"

namespace voxops::geometry::boxes {

// R is the type that the boxes compute in.
template <class R>
Prism<double> load_prism(const ConstTable& boxes, int64_t row, std::optional<BoxOrigin> origin) {
  std::array<R, 7> box{};
  if (boxes.columns() == 5) {
    std::ranges::copy(cpu::read_row<R, 5>(boxes, 0, row), box.begin());
  } else {
    box = cpu::read_row<R, 7>(boxes, 0, row);
  }
  return make_prism([&](int64_t column) -> double { return box[column]; }, boxes.columns(), origin);
}

}  // namespace voxops::geometry::boxes
