// Arrays for the core's tests: any type and layout, read and written as doubles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "voxops/view.h"

namespace voxops::test {

enum class Layout : uint8_t {
  kContiguous,
  kChannelsLast,  // axis 1 innermost
  kBackwards,     // every stride negative, and a gap after each element
};

// Fails the test on destruction if a byte outside its elements has been written.
class Array {
 public:
  Array(DType dtype, const Dims& shape, Layout layout = Layout::kContiguous);
  Array(const Array&) = delete;
  Array(Array&&) = default;
  Array& operator=(const Array&) = delete;
  Array& operator=(Array&&) = delete;
  ~Array();

  // Seeded values in [low, high), rounded down for an integer type.
  static Array uniform(DType dtype, const Dims& shape, double low, double high, unsigned seed = 0);

  Array as(Layout layout) const;

  operator const View&() const { return view_; }
  operator ConstView() const { return view_; }
  const Dims& shape() const { return view_.shape; }
  int64_t size() const { return std::ssize(offsets_); }

  // `index` counts through the elements in row-major order, whatever the layout.
  double operator[](int64_t index) const;
  void set(int64_t index, double value);
  std::vector<double> values() const;

  bool untouched() const;

 private:
  std::byte* at(int64_t index) const;

  std::vector<std::byte> bytes_;
  std::vector<int64_t> offsets_;
  View view_;
};

// Equal, or both NaN.
void expect_same(const Array& actual, const Array& expected);

// Within so many roundings of `actual`'s type, and some float32 noise relative to the largest
// value.
void expect_close(const Array& actual, const std::vector<double>& expected, int roundings = 1);

}  // namespace voxops::test
