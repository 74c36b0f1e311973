// How a CUDA thread reads and writes the elements of a table.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cuda/platform.h"
#include "tensor/table.h"

namespace voxops::cuda {

template <class T>
__device__ __forceinline__ Real<T> widen(T value) {
  if constexpr (sizeof(T) == 2) {
    return half_to_float(value);
  } else {
    return value;
  }
}

template <class T>
__device__ __forceinline__ T narrow(Real<T> value) {
  if constexpr (sizeof(T) == 2) {
    return float_to_half<T>(value);
  } else {
    return value;
  }
}

// The unsigned integer as wide as a float or a double.
template <class R>
using Bits = std::conditional_t<sizeof(R) == 4, uint32_t, uint64_t>;

// Adjacent elements that one vector load or store moves.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  std::array<T, kCount> values;
};

inline constexpr int kPackBytes = 16;

template <class T>
inline constexpr int kPacked = kPackBytes / sizeof(T);

template <int kCount, class T>
__device__ __forceinline__ Pack<T, kCount> load_pack(const T* from) {
  return *reinterpret_cast<const Pack<T, kCount>*>(from);
}

template <class T, int kCount>
__device__ __forceinline__ void store_pack(T* to, const Pack<T, kCount>& pack) {
  *reinterpret_cast<Pack<T, kCount>*>(to) = pack;
}

inline bool is_packed(const ConstTable& table) { return table.is_packed(kPackBytes); }

// A row of a table of any layout and type. Every thread takes the same branches.
template <class Void>
class Row {
 public:
  __device__ Row(const BasicTable<Void>& table, int64_t batch, int64_t row)
      : table_(table), first_(batch * table.batch_stride() + table.offset_of(row)) {}

  template <class T>
  __device__ auto* at(int64_t column) const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return static_cast<Element*>(table_.data()) + (first_ + column * table_.column_stride());
  }

  template <class R>
  __device__ R read(int64_t column) const {
    if constexpr (sizeof(R) == 4) {
      if (table_.dtype() == DType::kFloat16) return widen(*at<Float16>(column));
      if (table_.dtype() == DType::kBFloat16) return widen(*at<BFloat16>(column));
    }
    return *at<R>(column);
  }

  __device__ double read_as_double(int64_t column) const {
    return table_.dtype() == DType::kFloat64 ? read<double>(column) : read<float>(column);
  }

  template <class R, int kCount>
  __device__ std::array<R, kCount> read_first() const {
    std::array<R, kCount> values;
    for (int column = 0; column < kCount; ++column) values[column] = read<R>(column);
    return values;
  }

  __device__ int64_t read_index(int64_t column) const {
    return table_.dtype() == DType::kInt32 ? *at<int32_t>(column) : *at<int64_t>(column);
  }

  template <class R>
  __device__ void write(int64_t column, R value) const {
    if constexpr (sizeof(R) == 4) {
      if (table_.dtype() == DType::kFloat16) {
        return void(*at<Float16>(column) = narrow<Float16>(value));
      }
      if (table_.dtype() == DType::kBFloat16) {
        return void(*at<BFloat16>(column) = narrow<BFloat16>(value));
      }
    }
    *at<R>(column) = value;
  }

 private:
  const BasicTable<Void>& table_;
  int64_t first_;
};

// Evenly spaced rows of adjacent elements, for inner loops: finding one is a multiply-add.
template <class T>
class PitchedRows {
 public:
  explicit PitchedRows(const ConstTable& table)
      : first_(static_cast<const std::byte*>(table.data())),
        batch_pitch_(table.batch_stride() * int64_t{sizeof(T)}),
        pitch_(table.row_stride() * int64_t{sizeof(T)}) {}

  // Those of one batch element, from a column on.
  __device__ PitchedRows from(int64_t batch, int64_t column) const {
    PitchedRows rows = *this;
    rows.first_ += batch * batch_pitch_ + column * int64_t{sizeof(T)};
    return rows;
  }

  __device__ const T* operator[](int64_t row) const {
    return reinterpret_cast<const T*>(first_ + row * pitch_);
  }

 private:
  const std::byte* first_;
  int64_t batch_pitch_;
  int64_t pitch_;
};

// `values[index]`, by selects: an array that is indexed at run time cannot stay in registers.
template <class T, size_t kCount>
__device__ __forceinline__ T pick(const std::array<T, kCount>& values, int index) {
  T value = values[0];
#pragma unroll
  for (int i = 1; i < static_cast<int>(kCount); ++i) value = index == i ? values[i] : value;
  return value;
}

}  // namespace voxops::cuda
