// What each operator's bind.cc needs: DLPack capsules as views, and torch's threads and memory.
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

// Gives the module what `torch_context` is made of.
void bind_torch(nb::module_& module);

void bind_adaptive_max_pool3d(nb::module_& module);
void bind_ball_query(nb::module_& module);
void bind_box_iou(nb::module_& module);
void bind_furthest_point_sample(nb::module_& module);
void bind_grid_sample3d(nb::module_& module);
void bind_group_points(nb::module_& module);
void bind_knn(nb::module_& module);
void bind_lift_splat(nb::module_& module);
void bind_nms_bev(nb::module_& module);
void bind_points_in_boxes(nb::module_& module);
void bind_roipoint_pool3d(nb::module_& module);
void bind_voxel_pool(nb::module_& module);
void bind_voxelize(nb::module_& module);

}  // namespace voxops::bindings
