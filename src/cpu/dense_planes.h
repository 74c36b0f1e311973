// A table as one contiguous channels-first array.
#pragma once

#include <cstdint>

#include "base/scratch.h"
#include "cpu/table_io.h"

namespace voxops::cpu {

// The table itself if it is already stored so, as T; otherwise, or with `force_copy`, a copy.
template <class T>
class DensePlanes {
 public:
  DensePlanes(const ConstTable& table, bool force_copy, const Context& context)
      : copy_(context, is_ready(table) && !force_copy ? 0 : table.elements()),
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
