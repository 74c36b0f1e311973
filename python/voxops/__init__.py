"""Fast, exact operators for 3D perception."""

from . import _core, compat, reference
from ._accelerate import accelerate
from ._splat_plan import SplatPlan
from .ops.adaptive_max_pool3d import adaptive_max_pool3d, adaptive_max_pool3d_backward
from .ops.ball_query import ball_query
from .ops.box_iou import box_iou3d, box_iou_bev
from .ops.furthest_point_sample import furthest_point_sample
from .ops.grid_sample3d import grid_sample3d
from .ops.group_points import group_points
from .ops.interpolate_points import interpolate_points
from .ops.knn import knn
from .ops.lift_splat import lift_splat
from .ops.nms_bev import nms_bev
from .ops.points_in_boxes import points_in_boxes, points_in_boxes_mask
from .ops.roipoint_pool3d import roipoint_pool3d
from .ops.splat_plan import splat_plan
from .ops.voxel_pool import voxel_pool
from .ops.voxelize import voxel_coords, voxelize

__version__: str = _core.version

__all__ = [
    "SplatPlan",
    "accelerate",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "ball_query",
    "box_iou3d",
    "box_iou_bev",
    "compat",
    "furthest_point_sample",
    "grid_sample3d",
    "group_points",
    "interpolate_points",
    "knn",
    "lift_splat",
    "nms_bev",
    "points_in_boxes",
    "points_in_boxes_mask",
    "reference",
    "roipoint_pool3d",
    "splat_plan",
    "voxel_coords",
    "voxel_pool",
    "voxelize",
]
