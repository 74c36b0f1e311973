// From a run-time DType to a C++ type and back.
#pragma once

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#else
#include <hwy/base.h>
#endif

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "voxops/view.h"

namespace voxops::inline base {

#ifdef __CUDACC__
using Float16 = __half;
using BFloat16 = __nv_bfloat16;
#else
using Float16 = hwy::float16_t;
using BFloat16 = hwy::bfloat16_t;
#endif

// The type that T is loaded, shuffled and stored as: every vector operation takes uint16_t.
template <class T>
using Raw = std::conditional_t<sizeof(T) == 2, uint16_t, T>;

// The type that arithmetic on T is done in.
template <class T>
using Real = std::conditional_t<sizeof(T) == 2, float, T>;

template <class T>
inline constexpr DType kDType = std::is_same_v<T, Float16>    ? DType::kFloat16
                                : std::is_same_v<T, BFloat16> ? DType::kBFloat16
                                : std::is_same_v<T, float>    ? DType::kFloat32
                                : std::is_same_v<T, double>   ? DType::kFloat64
                                : std::is_same_v<T, int32_t>  ? DType::kInt32
                                                              : DType::kInt64;

constexpr bool is_half(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

constexpr int64_t size_of(DType dtype) {
  if (dtype == DType::kBool) return 1;
  if (is_half(dtype)) return 2;
  return dtype == DType::kFloat32 || dtype == DType::kInt32 ? 4 : 8;
}

// `data + elements`, for a type known only at run time.
template <class Void>
Void* advance(Void* data, DType dtype, int64_t elements) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  return static_cast<Byte*>(data) + elements * size_of(dtype);
}

// Each of these calls `visit(T{})` for the T that `dtype`, already checked, stands for.

template <class Visit>
decltype(auto) with_float_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::kFloat16: return visit(Float16{});
    case DType::kBFloat16: return visit(BFloat16{});
    case DType::kFloat32: return visit(float{});
    default: return visit(double{});
  }
}

template <class Visit>
decltype(auto) with_real_type(DType dtype, const Visit& visit) {
  return dtype == DType::kFloat64 ? visit(double{}) : visit(float{});
}

template <class Visit>
decltype(auto) with_index_type(DType dtype, const Visit& visit) {
  return dtype == DType::kInt32 ? visit(int32_t{}) : visit(int64_t{});
}

}  // namespace voxops::inline base
