// Argument checks whose messages name the operator, the argument, what was expected and what came.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/range.h"
#include "voxops/view.h"

namespace voxops {

// In an expected shape, an axis that may have any size.
inline constexpr int64_t kAny = -1;

std::string to_string(const Dims& dims);

// Whether the stretches of memory that two views span have a byte in common.
bool may_overlap(const ConstView& a, const ConstView& b);

class Check {
 public:
  explicit Check(std::string_view op) : op_(op) {}

  // `pattern` is how the message spells `expected`, such as "(B, M, 7)".
  void shape(std::string_view name, const ConstView& view, std::string_view pattern,
             const Dims& expected) const;
  void shape(std::string_view name, const ConstView& view, const Dims& expected) const;

  void dtype(std::string_view name, const ConstView& view, DType expected) const;
  void floating(std::string_view name, const ConstView& view) const;
  void integer(std::string_view name, const ConstView& view) const;
  // Geometry has the features' type, or float32 beside a half type.
  void geometry(std::string_view name, const ConstView& view, DType features) const;

  void not_negative(std::string_view name, const Dims& sizes) const;
  void indices(std::string_view name, std::span<const int64_t> values, Range allowed) const;
  void contiguous(std::string_view name, const ConstView& view) const;

  void output(std::string_view name, const View& view, DType dtype, const Dims& shape) const;
  void contiguous_output(std::string_view name, const View& view, DType dtype,
                         const Dims& shape) const;

  // Each throws "<op>: <name> must <expected>, got <got>".
  [[noreturn]] void bad_value(std::string_view name, std::string_view expected,
                              std::string_view got) const;
  [[noreturn]] void bad_index(std::string_view name, int64_t lowest, int64_t limit,
                              int64_t got) const;

 private:
  [[noreturn]] void bad_type(std::string_view name, std::string_view expected, DType got) const;
  std::string message(std::string_view name, std::string_view expected, std::string_view got) const;

  std::string_view op_;
};

}  // namespace voxops
