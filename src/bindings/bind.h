// What each operator's binding needs: DLPack capsules as views, and torch's threads and memory.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include <optional>

#include "voxops/context.h"
#include "voxops/view.h"

namespace voxops::bindings {

namespace nb = nanobind;

// Constrains neither type nor order, so nanobind never substitutes a converted copy, to which
// writes would be lost.
using Array = nb::ndarray<>;

View view(const Array& array);
std::optional<View> view(const std::optional<Array>& array);

// For the device that `array` is on, which must be torch's current one.
Context torch_context(const Array& array);

// Adds a function that runs without the GIL.
template <class Function>
void def(nb::module_& module, const char* name, Function function) {
  module.def(name, function, nb::call_guard<nb::gil_scoped_release>());
}

// Adds `attach_torch`, by which Python hands over what `torch_context` needs, and `run_tasks`, by
// which it runs its own work on torch's threads.
void bind_torch(nb::module_& module);

// Each file in bindings/ops defines the function of its own name. The build lists them.
#define VOXOPS_OPERATOR(name) void bind_##name(nb::module_& module);
#include "operators.inc"
#undef VOXOPS_OPERATOR

}  // namespace voxops::bindings
