"""Each operator in a few lines of stock PyTorch: the readable specification.

The functions take the arguments of their namesakes in `voxops`, and assume that they are valid.
"""

from .adaptive_max_pool3d import adaptive_max_pool3d, adaptive_max_pool3d_backward
from .grid_sample3d import grid_sample3d
from .lift_splat import lift_splat, splat_plan
from .roipoint_pool3d import roipoint_pool3d
from .voxel_pool import voxel_pool

__all__ = [
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "grid_sample3d",
    "lift_splat",
    "roipoint_pool3d",
    "splat_plan",
    "voxel_pool",
]
