"""Each operator in a few lines of stock PyTorch: the readable specification.

The functions take the arguments of their namesakes in `voxops`, and assume that they are valid.
"""

from .. import _pickling
from .boxes.box_iou import box_iou3d, box_iou_bev
from .boxes.nms_bev import nms_bev
from .boxes.points_in_boxes import points_in_boxes, points_in_boxes_mask
from .points.ball_query import ball_query
from .points.furthest_point_sample import furthest_point_sample
from .points.group_points import group_points
from .points.interpolate_points import interpolate_points
from .points.knn import knn
from .pooling.adaptive_max_pool3d import adaptive_max_pool3d, adaptive_max_pool3d_backward
from .pooling.lift_splat import lift_splat
from .pooling.roiaware_pool3d import roiaware_pool3d
from .pooling.roipoint_pool3d import roipoint_pool3d
from .pooling.splat_plan import splat_plan
from .pooling.voxel_pool import voxel_pool
from .sampling.deform_conv2d import deform_conv2d
from .sampling.deformable_aggregation import deformable_aggregation
from .sampling.deformable_attention import deformable_attention
from .sampling.grid_sample3d import grid_sample3d
from .sparse.sparse_conv import sparse_conv
from .sparse.sparse_max_pool import sparse_max_pool
from .sparse.sparse_plan import sparse_plan
from .voxels.scatter_reduce import scatter_reduce
from .voxels.unique_voxels import unique_voxels
from .voxels.voxelize import voxel_coords, voxelize

__all__ = [
    "adaptive_max_pool3d",
    "adaptive_max_pool3d_backward",
    "ball_query",
    "box_iou3d",
    "box_iou_bev",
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
