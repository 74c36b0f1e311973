// Non-owning strided arrays: what every operator takes and fills.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace voxops {

enum class DType : uint8_t { kFloat16, kBFloat16, kFloat32, kFloat64, kInt32, kInt64, kBool };

// Thrown for a wrong DType. Other bad arguments throw std::invalid_argument, and an index out of
// range throws std::out_of_range. All are thrown before any output is written. On CUDA, where
// that would mean waiting, an index out of range is skipped instead.
class TypeError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// One integer per axis: a shape or its strides.
class Dims {
 public:
  static constexpr size_t kMaxRank = 8;

  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values)) {}
  explicit Dims(std::span<const int64_t> values) : rank_(static_cast<int>(values.size())) {
    if (values.size() > kMaxRank) {
      throw std::invalid_argument("a view has at most " + std::to_string(kMaxRank) + " axes, got " +
                                  std::to_string(values.size()));
    }
    std::ranges::copy(values, values_.begin());
  }

  int rank() const { return rank_; }
  int64_t& operator[](int axis) { return values_[axis]; }
  int64_t operator[](int axis) const { return values_[axis]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return begin() + rank_; }
  bool operator==(const Dims&) const = default;

 private:
  std::array<int64_t, kMaxRank> values_{};
  int rank_ = 0;
};

// Element (i, j, ...) lies i * strides[0] + j * strides[1] + ... elements after `data`.
// An output must overlap neither itself nor any other argument. Operators refuse a view whose
// sizes, other than zeros, multiply to 2^48 or more, or whose strides span 2^52 elements.
template <class Void>
struct BasicView {
  BasicView(Void* data, DType dtype, const Dims& shape, const Dims& strides)
      : data(data), dtype(dtype), shape(shape), strides(strides) {}

  // A contiguous, row-major array.
  BasicView(Void* data, DType dtype, const Dims& shape) : BasicView(data, dtype, shape, shape) {
    uint64_t stride = 1;  // may wrap, for a shape that every operator refuses
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      strides[axis] = static_cast<int64_t>(stride);
      stride *= shape[axis];
    }
  }

  template <class Writable>
    requires(std::is_const_v<Void> && !std::is_const_v<Writable>)
  BasicView(const BasicView<Writable>& other)
      : BasicView(other.data, other.dtype, other.shape, other.strides) {}

  bool empty() const { return std::ranges::find(shape, 0) != shape.end(); }

  Void* data;
  DType dtype;
  Dims shape;
  Dims strides;
};

using View = BasicView<void>;
using ConstView = BasicView<const void>;

}  // namespace voxops
