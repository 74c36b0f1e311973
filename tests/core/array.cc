#include "array.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "backends.h"
#include "base/dtype.h"

namespace voxops::test {
namespace {

constexpr std::byte kUnwritten{0xA5};

Dims strides_of(const Dims& shape, Layout layout) {
  Dims strides = shape;
  int64_t stride = layout == Layout::kBackwards ? -2 : 1;
  const auto place = [&](int axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  };
  const bool channels_last = layout == Layout::kChannelsLast && shape.rank() > 1;
  if (channels_last) place(1);
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (!channels_last || axis != 1) place(axis);
  }
  return strides;
}

std::vector<int64_t> offsets_of(const Dims& shape, const Dims& strides) {
  std::vector<int64_t> offsets{0};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::vector<int64_t> finer;
    for (const int64_t offset : offsets) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    offsets = finer;
  }
  return offsets;
}

bool is_integer(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

template <class Visit>
auto with_type(DType dtype, const Visit& visit) {
  if (dtype == DType::kBool) return visit(uint8_t{});
  return is_integer(dtype) ? with_index_type(dtype, visit) : with_float_type(dtype, visit);
}

double half_ulp(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-11;
  return dtype == DType::kBFloat16 ? 0x1p-8 : 0;
}

}  // namespace

Array::Array(DType dtype, const Dims& shape, Layout layout)
    : offsets_(offsets_of(shape, strides_of(shape, layout))),
      view_(nullptr, dtype, shape, strides_of(shape, layout)) {
  if (offsets_.empty()) return;
  const auto [lowest, highest] = std::ranges::minmax(offsets_);
  bytes_.assign((highest - lowest + 1) * size_of(dtype) + 2 * guard_bytes(), kUnwritten);
  view_.data = bytes_.data() + guard_bytes() - lowest * size_of(dtype);
}

Array::~Array() {
  for (int64_t i = 0; i < size(); ++i) std::fill_n(at(i), size_of(view_.dtype), kUnwritten);
  EXPECT_TRUE(untouched()) << "a byte outside the array was written";
}

Array Array::uniform(DType dtype, const Dims& shape, double low, double high, unsigned seed) {
  Array array(dtype, shape);
  std::mt19937 random(seed);
  for (int64_t i = 0; i < array.size(); ++i) {
    const double value = low + (high - low) * static_cast<double>(random()) * 0x1p-32;
    array.set(i, is_integer(dtype) ? std::floor(value) : value);
  }
  return array;
}

Array Array::as(Layout layout) const {
  Array copy(view_.dtype, shape(), layout);
  for (int64_t i = 0; i < size(); ++i) std::copy_n(at(i), size_of(view_.dtype), copy.at(i));
  return copy;
}

std::byte* Array::at(int64_t index) const {
  return static_cast<std::byte*>(view_.data) + offsets_.at(index) * size_of(view_.dtype);
}

double Array::operator[](int64_t index) const {
  const std::byte* element = at(index);
  if (view_.dtype == DType::kFloat16) {
    // By the format's definition: Highway's portable conversion has no infinities.
    const int bits = *reinterpret_cast<const uint16_t*>(element);
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    double magnitude = std::ldexp(exponent > 0 ? 1024 + fraction : 2 * fraction, exponent - 25);
    if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 == 0 ? magnitude : -magnitude;
  }
  return with_type(view_.dtype, [&]<class T>(T) {
    return hwy::ConvertScalarTo<double>(*reinterpret_cast<const T*>(element));
  });
}

void Array::set(int64_t index, double value) {
  if (view_.dtype == DType::kFloat16 && !(std::abs(value) < 65520)) {
    const int infinity = value > 0 ? 0x7C00 : 0xFC00;
    *reinterpret_cast<uint16_t*>(at(index)) = std::isnan(value) ? 0x7E00 : infinity;
    return;
  }
  with_type(view_.dtype,
            [&]<class T>(T) { *reinterpret_cast<T*>(at(index)) = hwy::ConvertScalarTo<T>(value); });
}

std::vector<double> Array::values() const {
  std::vector<double> all(size());
  for (int64_t i = 0; i < size(); ++i) all[i] = (*this)[i];
  return all;
}

bool Array::untouched() const {
  return std::ranges::all_of(bytes_, [](std::byte byte) { return byte == kUnwritten; });
}

void expect_same(const Array& actual, const Array& expected) {
  ASSERT_EQ(actual.shape(), expected.shape());
  for (int64_t i = 0; i < actual.size(); ++i) {
    if (std::isnan(actual[i]) && std::isnan(expected[i])) continue;
    ASSERT_EQ(actual[i], expected[i]) << "at element " << i;
  }
}

void expect_close(const Array& actual, const std::vector<double>& expected, int roundings) {
  ASSERT_EQ(actual.size(), std::ssize(expected));
  double largest = 1;  // the size of the terms, which may all cancel
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  const DType dtype = ConstView(actual).dtype;
  const double noise = largest * (dtype == DType::kFloat64 ? 1e-13 : 1e-5);
  for (int64_t i = 0; i < actual.size(); ++i) {
    ASSERT_NEAR(actual[i], expected[i], roundings * half_ulp(dtype) * std::abs(expected[i]) + noise)
        << "at element " << i;
  }
}

}  // namespace voxops::test
