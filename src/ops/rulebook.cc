#include "ops/rulebook.h"

#include <algorithm>

namespace voxops::ops {

Rulebook::Rulebook(const Check& check, std::string_view name, const ConstView& table, int64_t sites,
                   int64_t rows)
    : first_(static_cast<const int32_t*>(table.data)),
      taps_(table.shape[0]),
      sites_(table.shape[1]),
      stride_(table.empty() ? 0 : table.strides[0]),
      limit_(static_cast<uint32_t>(std::min(rows, int64_t{1} << 31))) {
  check.dtype(name, table, DType::kInt32);
  check.rows(name, table, "(taps, ", {kAny, sites});
  if (taps_ == 0) check.bad_value(name, "have a tap", to_string(table.shape));
  if (sites_ > 1 && table.strides[1] != 1) {
    check.bad_value(name, "have a last stride of 1", "strides " + to_string(table.strides));
  }
}

}  // namespace voxops::ops
