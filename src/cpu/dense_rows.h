// A table whose rows can each be read with plain vector loads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/scratch.h"
#include "tensor/table.h"

namespace voxops::cpu {

// The table itself if its columns are adjacent and its rows evenly spaced; otherwise a copy.
class DenseRows {
 public:
  DenseRows(const ConstTable& table, const Context& context);

  DType dtype() const { return dtype_; }
  int64_t columns() const { return columns_; }
  int64_t stride() const { return stride_; }

  // A batch element's first row.
  template <class T>
  const T* first(int64_t batch) const {
    return static_cast<const T*>(data_) + batch * batch_stride_;
  }

 private:
  Scratch<std::byte> copy_;
  const void* data_;
  DType dtype_;
  int64_t columns_;
  int64_t stride_;
  int64_t batch_stride_;
};

}  // namespace voxops::cpu
