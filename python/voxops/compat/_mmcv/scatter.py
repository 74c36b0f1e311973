"""Dynamic scatter. MMDetection3D has its own wrapper, which calls the two kernels."""

from typing import Any

from torch import Tensor

from .._common.point_to_voxel import dynamic_point_to_voxel_backward, dynamic_point_to_voxel_forward
from .._common.voxel_reductions import dynamic_scatter

# `patching` looks for these here.
__all__ = ["dynamic_point_to_voxel_backward", "dynamic_point_to_voxel_forward", "dynamic_scatter"]


def reduce_batch(layer: Any, points: Tensor, coors: Tensor) -> Any:
    """`DynamicScatter.forward`. The sample is only the first coordinate, so one call will do."""
    return layer.forward_single(points, coors)
