#include "base/check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <stdexcept>

#include "base/dtype.h"

namespace voxops::inline base {
namespace {

thread_local std::string_view last_operator = "voxops";

std::string name_of(DType dtype) {
  constexpr std::array kNames{"float16", "bfloat16", "float32", "float64",
                              "int32",   "int64",    "bool"};
  const auto code = static_cast<size_t>(dtype);
  return code < kNames.size() ? kNames[code] : "type " + std::to_string(code);
}

bool is_integer(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

bool has_shape(const ConstView& view, const Dims& expected) {
  return view.strides.rank() == view.shape.rank() &&
         std::ranges::equal(view.shape, expected, [](int64_t size, int64_t wanted) {
           return size >= 0 && (wanted == kAny || size == wanted);
         });
}

// Conservative: true unless each stride exceeds the span of all smaller ones. `view` is not empty.
bool may_overlap_itself(const ConstView& view) {
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const int64_t stride = std::abs(view.strides[axis]);
    int64_t inner_span = 0;
    for (int other = 0; other < view.shape.rank(); ++other) {
      const int64_t step = std::abs(view.strides[other]);
      if (other != axis && step <= stride) inner_span += (view.shape[other] - 1) * step;
    }
    if (view.shape[axis] > 1 && stride <= inner_span) return true;
  }
  return false;
}

}  // namespace

std::string to_string(const Dims& dims) {
  std::string text = "(";
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (axis > 0) text += ", ";
    text += std::to_string(dims[axis]);
  }
  return text + ")";
}

std::string_view running_operator() { return last_operator; }

Check::Check(std::string_view op) : op_(op) { last_operator = op; }

void Check::addressable(std::string_view name, const ConstView& view) const {
  double elements = 1, span = 0;  // doubles cannot overflow, and are exact up to these limits
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    const auto size = static_cast<double>(std::max<int64_t>(view.shape[axis], 1));
    elements *= size;
    span += size * std::abs(static_cast<double>(view.strides[axis]));
  }
  if (elements >= 0x1p48) {
    bad_value(name, "have sizes that multiply to less than 2^48", to_string(view.shape));
  }
  if (span >= 0x1p52) {
    bad_value(name, "span fewer than 2^52 elements", "strides " + to_string(view.strides));
  }
  if (view.data == nullptr && !view.empty()) bad_value(name, "have data", "a null pointer");
}

void Check::shape(std::string_view name, const ConstView& view, std::string_view pattern,
                  const Dims& expected) const {
  if (!has_shape(view, expected)) {
    bad_value(name, std::string("have shape ").append(pattern), to_string(view.shape));
  }
  addressable(name, view);
}

void Check::shape(std::string_view name, const ConstView& view, const Dims& expected) const {
  if (!has_shape(view, expected)) shape(name, view, to_string(expected), expected);
  addressable(name, view);
}

void Check::dtype(std::string_view name, const ConstView& view, DType expected) const {
  if (view.dtype != expected) bad_type(name, name_of(expected), view.dtype);
}

void Check::floating(std::string_view name, const ConstView& view) const {
  if (view.dtype > DType::kFloat64) {
    bad_type(name, "float16, bfloat16, float32 or float64", view.dtype);
  }
}

void Check::integer(std::string_view name, const ConstView& view) const {
  if (!is_integer(view.dtype)) bad_type(name, "int32 or int64", view.dtype);
}

void Check::geometry(std::string_view name, const ConstView& view, DType features) const {
  if (!is_half(features)) {
    dtype(name, view, features);
  } else if (view.dtype != features && view.dtype != DType::kFloat32) {
    bad_type(name, name_of(features) + " or float32", view.dtype);
  }
}

void Check::output(std::string_view name, const View& view, DType dtype, const Dims& shape) const {
  this->dtype(name, view, dtype);
  this->shape(name, view, shape);
  if (!view.empty() && may_overlap_itself(view)) {
    bad_value(name, "not overlap itself", "strides " + to_string(view.strides));
  }
}

void Check::contiguous_output(std::string_view name, const View& view, DType dtype,
                              const Dims& shape) const {
  output(name, view, dtype, shape);
  contiguous(name, view);
}

void Check::same_compute_type(std::string_view name, const ConstView& view, DType other) const {
  if (other != DType::kFloat32 || !is_half(view.dtype)) geometry(name, view, other);
}

void Check::rows(std::string_view name, const ConstView& view, std::string_view start,
                 const Dims& expected) const {
  if (has_shape(view, expected)) return addressable(name, view);
  const int64_t columns = expected[expected.rank() - 1];
  shape(name, view, std::string(start) + (columns == kAny ? "D" : std::to_string(columns)) + ")",
        expected);
}

void Check::cloud(const ConstView& points, int64_t columns) const {
  floating("points", points);
  rows("points", points, "(B, N, ", {kAny, kAny, columns});
}

void Check::beside(std::string_view name, const ConstView& others, int64_t columns,
                   const ConstView& points) const {
  same_compute_type(name, others, points.dtype);
  rows(name, others, "(B, M, ", {points.shape[0], kAny, columns});
}

void Check::boxes(std::string_view name, const ConstView& view, bool allow_bev) const {
  floating(name, view);
  if (allow_bev && has_shape(view, {kAny, 5})) return addressable(name, view);
  shape(name, view, allow_bev ? "(N, 5) or (N, 7)" : "(N, 7)", {kAny, 7});
}

void Check::fits_int32(std::string_view name, const Dims& shape, int64_t count) const {
  if (count >= std::numeric_limits<int32_t>::max()) {
    bad_value(name, "count fewer than 2^31 - 1 to a batch element", to_string(shape));
  }
}

void Check::not_negative(std::string_view name, const Dims& sizes) const {
  if (std::ranges::min(sizes) < 0) bad_value(name, "have no negative size", to_string(sizes));
}

void Check::contiguous(std::string_view name, const ConstView& view) const {
  if (view.empty()) return;
  const ConstView dense(view.data, view.dtype, view.shape);
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != dense.strides[axis]) {
      bad_value(name, "be contiguous", "strides " + to_string(view.strides));
    }
  }
}

void Check::bad_value(std::string_view name, std::string_view expected,
                      std::string_view got) const {
  throw std::invalid_argument(message(name, expected, got));
}

void Check::bad_index(std::string_view name, int64_t lowest, int64_t limit, int64_t got) const {
  const std::string range =
      "lie in [" + std::to_string(lowest) + ", " + std::to_string(limit) + ")";
  throw std::out_of_range(message(name, range, std::to_string(got)));
}

void Check::bad_option(std::string_view name, int got, int last) const {
  bad_value(name, "be one of its enumerators, 0 to " + std::to_string(last), std::to_string(got));
}

void Check::bad_type(std::string_view name, std::string_view expected, DType got) const {
  throw TypeError(message(name, std::string("be ").append(expected), name_of(got)));
}

std::string Check::message(std::string_view name, std::string_view expected,
                           std::string_view got) const {
  std::string text(op_);
  for (const auto part :
       std::array<std::string_view, 6>{": ", name, " must ", expected, ", got ", got}) {
    text += part;
  }
  return text;
}

}  // namespace voxops::inline base
