// A table as one plain array: each batch element's columns, one after another.
#pragma once

#include <cstdint>

#include "base/scratch.h"
#include "cpu/table_io.h"

namespace voxops::cpu {

// The table itself if it is stored so, as T, and is not `about_to_change`; otherwise a copy.
template <class T>
class DensePlanes {
 public:
  DensePlanes(const ConstTable& table, bool about_to_change, const Context& context)
      : copy_(context, is_ready(table) && !about_to_change ? 0 : table.elements()),
        data_(static_cast<const T*>(table.data())) {
    if (copy_.data() == nullptr) return;
    data_ = copy_.data();
    pack_table(table, column_major(copy_.data(), table.rows()), context);
  }

  const T* data() const { return data_; }

 private:
  static bool is_ready(const ConstTable& table) {
    return table.dtype() == kDType<T> && table.is_planar() && table.is_gapless();
  }

  Scratch<T> copy_;
  const T* data_;
};

}  // namespace voxops::cpu
