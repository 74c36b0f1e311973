"""DrivingSDK's calls, with its argument orders, defaults, types and layouts."""

from ... import _pickling
from .._common.aliases import missing_attribute
from .._common.voxel_reductions import dynamic_scatter
from . import _C, common, detection, fused, modules, ops, point, preprocess, spconv
from ._attention import deformable_aggregation, geometric_kernel_attention
from ._sampling import grid_sampler3d_v1
from ._scatter import scatter_add
from ._voxel_codes import unique_voxel
from .common import knn, scatter_max, scatter_mean, three_interpolate, three_nn
from .detection import (
    box_iou_rotated,
    boxes_iou_bev,
    boxes_overlap_bev,
    nms3d,
    nms3d_normal,
    npu_boxes_overlap_bev,
    npu_nms3d,
    npu_nms3d_normal,
    roiaware_pool3d,
)
from .fused import (
    DeformConv2dFunction,
    ModulatedDeformConv2dFunction,
    MultiScaleDeformableAttnFunction,
    deform_conv2d,
    modulated_deform_conv2d,
    multi_scale_deformable_attn,
    npu_deformable_aggregation,
    npu_multi_scale_deformable_attn_function,
)
from .point import (
    Voxelization,
    bev_pool,
    bev_pool_v2,
    bev_pool_v3,
    furthest_point_sample_with_dist,
    furthest_point_sampling,
    group_points,
    npu_dynamic_scatter,
    npu_furthest_point_sampling,
    npu_group_points,
    npu_voxel_pooling_train,
    voxelization,
)
from .preprocess import (
    RoIPointPool3d,
    npu_points_in_box,
    npu_points_in_box_all,
    points_in_box,
    points_in_boxes_all,
    roipoint_pool3d,
)
from .spconv import (
    SparseConv3d,
    SparseConvolution,
    SparseConvTensor,
    SparseInverseConv3d,
    SparseModule,
    SparseSequential,
    SubMConv3d,
)

__all__ = [
    "_C",
    "DeformConv2dFunction",
    "ModulatedDeformConv2dFunction",
    "MultiScaleDeformableAttnFunction",
    "RoIPointPool3d",
    "SparseConv3d",
    "SparseConvTensor",
    "SparseConvolution",
    "SparseInverseConv3d",
    "SparseModule",
    "SparseSequential",
    "SubMConv3d",
    "Voxelization",
    "bev_pool",
    "bev_pool_v2",
    "bev_pool_v3",
    "box_iou_rotated",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "common",
    "deform_conv2d",
    "deformable_aggregation",
    "detection",
    "dynamic_scatter",
    "furthest_point_sample_with_dist",
    "furthest_point_sampling",
    "fused",
    "geometric_kernel_attention",
    "grid_sampler3d_v1",
    "group_points",
    "knn",
    "modulated_deform_conv2d",
    "modules",
    "multi_scale_deformable_attn",
    "nms3d",
    "nms3d_normal",
    "npu_boxes_overlap_bev",
    "npu_deformable_aggregation",
    "npu_dynamic_scatter",
    "npu_furthest_point_sampling",
    "npu_group_points",
    "npu_multi_scale_deformable_attn_function",
    "npu_nms3d",
    "npu_nms3d_normal",
    "npu_points_in_box",
    "npu_points_in_box_all",
    "npu_voxel_pooling_train",
    "ops",
    "point",
    "points_in_box",
    "points_in_boxes_all",
    "preprocess",
    "roiaware_pool3d",
    "roipoint_pool3d",
    "scatter_add",
    "scatter_max",
    "scatter_mean",
    "spconv",
    "three_interpolate",
    "three_nn",
    "unique_voxel",
    "voxelization",
]

__getattr__ = missing_attribute("mx_driving")

_pickling.pickle_under(__name__)
