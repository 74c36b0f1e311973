// Argument checks whose messages name the operator, the argument, what was expected and what came.
#pragma once

#include <string>
#include <string_view>

#include "voxops/view.h"

namespace voxops::inline base {

// In an expected shape, an axis that may have any size.
inline constexpr int64_t kAny = -1;

std::string to_string(const Dims& dims);

// The operator that this thread last checked, so that an allocation deep in a kernel can name it.
std::string_view running_operator();

class Check {
 public:
  // `op` is a literal.
  explicit Check(std::string_view op);

  // `pattern` is how the message spells `expected`, such as "(B, M, 7)". This also bounds the
  // view's size and strides, so that no count, offset or estimate of work in a kernel can overflow.
  void shape(std::string_view name, const ConstView& view, std::string_view pattern,
             const Dims& expected) const;
  void shape(std::string_view name, const ConstView& view, const Dims& expected) const;

  void dtype(std::string_view name, const ConstView& view, DType expected) const;
  void floating(std::string_view name, const ConstView& view) const;
  void integer(std::string_view name, const ConstView& view) const;
  // Coordinates have the features' type, or are float32 if the features have a half type.
  void geometry(std::string_view name, const ConstView& view, DType features) const;

  // Two arrays of coordinates have one type, or one is float32 and the other a half type.
  void same_compute_type(std::string_view name, const ConstView& view, DType other) const;

  // As `shape`, where the pattern is `start` and then the number of columns.
  void rows(std::string_view name, const ConstView& view, std::string_view start,
            const Dims& expected) const;

  // `points` is (B, N, columns), and `others`, which go with them, are (B, M, columns).
  void cloud(const ConstView& points, int64_t columns = 3) const;
  void beside(std::string_view name, const ConstView& others, int64_t columns,
              const ConstView& points) const;

  // (N, 7), or with `allow_bev` also (N, 5).
  void boxes(std::string_view name, const ConstView& view, bool allow_bev) const;

  template <class Enum>
  void option(std::string_view name, Enum value, Enum last) const {
    if (value > last) bad_option(name, static_cast<int>(value), static_cast<int>(last));
  }

  // For something that kernels index with int32 within a batch element.
  void fits_int32(std::string_view name, const Dims& shape, int64_t count) const;
  void not_negative(std::string_view name, const Dims& sizes) const;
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
  void addressable(std::string_view name, const ConstView& view) const;
  [[noreturn]] void bad_option(std::string_view name, int got, int last) const;
  [[noreturn]] void bad_type(std::string_view name, std::string_view expected, DType got) const;
  std::string message(std::string_view name, std::string_view expected, std::string_view got) const;

  std::string_view op_;
};

}  // namespace voxops::inline base
