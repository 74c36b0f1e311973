"""Fast, exact operators for 3D perception."""

from . import _core, _pickling, compat, reference
from . import nn as nn  # not in __all__, or `import *` would replace torch's
from ._accelerate import accelerate
from ._sparse_plan import SparsePlan
from ._splat_plan import SplatPlan
from .ops.boxes.box_iou import box_iou3d, box_iou_bev
from .ops.boxes.nms_bev import nms_bev
from .ops.boxes.points_in_boxes import points_in_boxes, points_in_boxes_mask
from .ops.points.ball_query import ball_query
from .ops.points.furthest_point_sample import furthest_point_sample
from .ops.points.group_points import group_points
from .ops.points.interpolate_points import interpolate_points
from .ops.points.knn import knn
from .ops.pooling.adaptive_max_pool3d import adaptive_max_pool3d, adaptive_max_pool3d_backward
from .ops.pooling.lift_splat import lift_splat
from .ops.pooling.roiaware_pool3d import roiaware_pool3d
from .ops.pooling.roipoint_pool3d import roipoint_pool3d
from .ops.pooling.splat_plan import splat_plan
from .ops.pooling.voxel_pool import voxel_pool
from .ops.sampling.deform_conv2d import deform_conv2d
from .ops.sampling.deformable_aggregation import deformable_aggregation
from .ops.sampling.deformable_attention import deformable_attention
from .ops.sampling.grid_sample3d import grid_sample3d
from .ops.sparse.sparse_conv import sparse_conv
from .ops.sparse.sparse_max_pool import sparse_max_pool
from .ops.sparse.sparse_plan import sparse_plan
from .ops.voxels.scatter_reduce import scatter_reduce
from .ops.voxels.unique_voxels import unique_voxels
from .ops.voxels.voxelize import voxel_coords, voxelize

__version__: str = _core.version

__all__ = [
    "SparsePlan",
    "SplatPlan",
    "accelerate",
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "ball_query",
    "box_iou3d",
    "box_iou_bev",
    "compat",
    "deform_conv2d",
    "deformable_aggregation",
    "deformable_attention",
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
    "roiaware_pool3d",
    "roipoint_pool3d",
    "scatter_reduce",
    "sparse_conv",
    "sparse_max_pool",
    "sparse_plan",
    "splat_plan",
    "unique_voxels",
    "voxel_coords",
    "voxel_pool",
    "voxelize",
]

_pickling.pickle_under(__name__)
_pickling.alias_released_modules()
