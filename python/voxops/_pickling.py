"""Keeps pickles of public functions and classes independent of the package's private layout.

A pickle holds a function as the name of its module and its own, as in a saved model that has a
`functools.partial(voxops.knn, k=3)`.
"""

import sys
from types import FunctionType

# The modules that pickles of release 0.1.0 name. This table is closed: later pickles name none.
_RELEASED_MODULES = (
    "adaptive_max_pool3d",
    "ball_query",
    "box_iou",
    "furthest_point_sample",
    "grid_sample3d",
    "group_points",
    "interpolate_points",
    "knn",
    "lift_splat",
    "nms_bev",
    "points_in_boxes",
    "roipoint_pool3d",
    "splat_plan",
    "voxel_pool",
    "voxelize",
)


def pickle_under(module_name: str) -> None:
    """Makes pickles name this public module for the functions and classes in its `__all__`."""
    module = sys.modules[module_name]
    for name in module.__all__:
        value = getattr(module, name)
        if isinstance(value, (FunctionType, type)):
            value.__module__ = module_name


def alias_released_modules() -> None:
    """Only `sys.modules` changes, so `voxops.reference.knn` stays the function."""
    for name in _RELEASED_MODULES:
        sys.modules[f"voxops.ops.{name}"] = sys.modules["voxops"]
        sys.modules[f"voxops.reference.{name}"] = sys.modules["voxops.reference"]
