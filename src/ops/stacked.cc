#include "ops/stacked.h"

#include <string>

namespace voxops::ops {

Clouds checked_stack(const Check& check, std::string_view name, const Stacked& stack,
                     int64_t columns, const Context& context) {
  const auto& [rows, offsets] = stack;
  check.floating(name, rows);
  check.rows(name, rows, "(N, ", {kAny, columns});
  check.fits_int32(name, rows.shape, rows.shape[0]);
  const std::string offsets_name = "the offsets of " + std::string(name);
  check.integer(offsets_name, offsets);
  check.shape(offsets_name, offsets, "(B + 1)", {kAny});
  if (offsets.shape[0] <= (rows.shape[0] == 0 ? 0 : 1)) {
    check.bad_value(offsets_name, "hold a start and an end", to_string(offsets.shape));
  }
  const Clouds clouds(rows, offsets);
  for (int64_t i = 0; i <= clouds.count() && !context.cuda; ++i) {
    const int64_t offset = clouds.offset(i);
    if ((i == 0 ? offset != 0 : offset < clouds.offset(i - 1)) ||
        (i == clouds.count() && offset != clouds.total())) {
      check.bad_value(offsets_name, "rise from 0 to " + std::to_string(clouds.total()),
                      std::to_string(offset) + " at position " + std::to_string(i));
    }
  }
  return clouds;
}

Clouds checked_stack_beside(const Check& check, std::string_view name, const Stacked& stack,
                            int64_t columns, const Stacked& points, const Context& context) {
  check.same_compute_type(name, stack.rows, points.rows.dtype);
  check.shape("the offsets of " + std::string(name), stack.offsets, points.offsets.shape);
  return checked_stack(check, name, stack, columns, context);
}

}  // namespace voxops::ops
