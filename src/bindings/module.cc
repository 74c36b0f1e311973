#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <span>

#include "base/huge_pages.h"
#include "bindings/bind.h"
#include "cpu/isa.h"
#include "cuda/device.h"

namespace voxops::bindings {
namespace {

DType dtype_of(nb::dlpack::dtype dtype) {
  using Code = nb::dlpack::dtype_code;
  const auto is = [&](Code code, int bits) {
    return dtype.code == static_cast<uint8_t>(code) && dtype.bits == bits;
  };
  if (is(Code::Float, 32)) return DType::kFloat32;
  if (is(Code::Float, 64)) return DType::kFloat64;
  if (is(Code::Float, 16)) return DType::kFloat16;
  if (is(Code::Bfloat, 16)) return DType::kBFloat16;
  if (is(Code::Int, 32)) return DType::kInt32;
  if (is(Code::Int, 64)) return DType::kInt64;
  if (is(Code::Bool, 8)) return DType::kBool;
  throw TypeError("voxops takes only float16, bfloat16, float32, float64, int32, int64 and bool");
}

void translate_type_error(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  }
}

}  // namespace

View view(const Array& array) {
  return {array.data(), dtype_of(array.dtype()), Dims(std::span(array.shape_ptr(), array.ndim())),
          Dims(std::span(array.stride_ptr(), array.ndim()))};
}

std::optional<View> view(const std::optional<Array>& array) {
  return array ? std::optional(view(*array)) : std::nullopt;
}

NB_MODULE(_core, module) {
  nb::register_exception_translator(translate_type_error);
  module.attr("version") = VOXOPS_VERSION;
#ifdef VOXOPS_WITH_CUDA
  module.attr("has_cuda") = true;
  module.def("find_cuda_obstacle", cuda::find_obstacle);
#else
  module.attr("has_cuda") = false;
#endif
  module.def("available_isas", cpu::available_isas);
  module.def("active_isa", cpu::active_isa);
  module.def("force_isa", cpu::force_isa);
  module.def("advise_huge_pages", [](uintptr_t address, size_t bytes) {
    advise_huge_pages(std::bit_cast<void*>(address), bytes);
  });
  bind_torch(module);

#define VOXOPS_OPERATOR(name) bind_##name(module);
#include "operators.inc"
#undef VOXOPS_OPERATOR
}

}  // namespace voxops::bindings
