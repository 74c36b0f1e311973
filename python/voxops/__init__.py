"""Fast, exact operators for 3D perception."""

from . import _core, compat, reference
from ._accelerate import accelerate
from ._splat_plan import SplatPlan
from .ops.adaptive_max_pool3d import adaptive_max_pool3d, adaptive_max_pool3d_backward
from .ops.grid_sample3d import grid_sample3d
from .ops.lift_splat import lift_splat
from .ops.roipoint_pool3d import roipoint_pool3d
from .ops.splat_plan import splat_plan
from .ops.voxel_pool import voxel_pool

__version__: str = _core.version

__all__ = [
    "SplatPlan",
    "accelerate",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "compat",
    "grid_sample3d",
    "lift_splat",
    "reference",
    "roipoint_pool3d",
    "splat_plan",
    "voxel_pool",
]
