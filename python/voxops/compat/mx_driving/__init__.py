"""DrivingSDK's calls, with its argument orders, defaults, types and layouts."""

from ... import _pickling
from .._common.aliases import missing_attribute
from .._common.differentiable_iou import diff_iou_rotated_2d
from .._common.voxel_reductions import dynamic_scatter
from . import _C, _layout, common, detection, fused, point, preprocess

# Not in __all__, or `import *` would replace a script's own `ops` or `spconv`.
from . import modules as modules
from . import ops as ops
from . import patcher as patcher
from . import spconv as spconv
from ._attention import deformable_aggregation, geometric_kernel_attention
from ._center_targets import (
    npu_assign_target_of_single_head,
    npu_draw_gaussian_to_heatmap,
    npu_gaussian,
)
from ._focal_loss import sigmoid_focal_loss
from ._fusions import npu_batch_matmul, npu_index_select, npu_unique
from ._neighbor_sums import graph_softmax
from ._neighbors import cylinder_query, radius
from ._quantization import (
    npu_fake_tensor_quant,
    npu_fake_tensor_quant_inplace,
    npu_fake_tensor_quant_with_axis,
)
from ._sampling import grid_sampler2d_v2, grid_sampler3d_v1
from ._scatter import scatter_add
from ._sight_nms import nms3d_on_sight
from ._trajectories import cal_anchors_heading, cartesian_to_frenet
from ._voxel_codes import unique_voxel
from .common import (
    assign_score_withk,
    hypot,
    knn,
    scatter_max,
    scatter_mean,
    three_interpolate,
    three_nn,
)
from .detection import (
    border_align,
    box_iou_quadri,
    box_iou_rotated,
    boxes_iou_bev,
    boxes_overlap_bev,
    nms3d,
    nms3d_normal,
    npu_boxes_overlap_bev,
    npu_nms3d,
    npu_nms3d_normal,
    npu_rotated_iou,
    npu_rotated_overlaps,
    pixel_group,
    roi_align_rotated,
    roiaware_pool3d,
)
from .fused import (
    DeformConv2dFunction,
    ModulatedDeformConv2dFunction,
    MultiScaleDeformableAttnFunction,
    deform_conv2d,
    modulated_deform_conv2d,
    multi_scale_deformable_attn,
    npu_add_relu,
    npu_deformable_aggregation,
    npu_fused_bias_leaky_relu,
    npu_max_pool2d,
    npu_multi_scale_deformable_attn_function,
)
from .patcher import default_patcher_builder, patch_mmcv_version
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
    "assign_score_withk",
    "bev_pool",
    "bev_pool_v2",
    "bev_pool_v3",
    "border_align",
    "box_iou_quadri",
    "box_iou_rotated",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "cal_anchors_heading",
    "cartesian_to_frenet",
    "common",
    "cylinder_query",
    "default_patcher_builder",
    "deform_conv2d",
    "deformable_aggregation",
    "detection",
    "diff_iou_rotated_2d",
    "dynamic_scatter",
    "furthest_point_sample_with_dist",
    "furthest_point_sampling",
    "fused",
    "geometric_kernel_attention",
    "graph_softmax",
    "grid_sampler2d_v2",
    "grid_sampler3d_v1",
    "group_points",
    "hypot",
    "knn",
    "modulated_deform_conv2d",
    "multi_scale_deformable_attn",
    "nms3d",
    "nms3d_normal",
    "nms3d_on_sight",
    "npu_add_relu",
    "npu_assign_target_of_single_head",
    "npu_batch_matmul",
    "npu_boxes_overlap_bev",
    "npu_deformable_aggregation",
    "npu_draw_gaussian_to_heatmap",
    "npu_dynamic_scatter",
    "npu_fake_tensor_quant",
    "npu_fake_tensor_quant_inplace",
    "npu_fake_tensor_quant_with_axis",
    "npu_furthest_point_sampling",
    "npu_fused_bias_leaky_relu",
    "npu_gaussian",
    "npu_group_points",
    "npu_index_select",
    "npu_max_pool2d",
    "npu_multi_scale_deformable_attn_function",
    "npu_nms3d",
    "npu_nms3d_normal",
    "npu_nms3d_on_sight",
    "npu_points_in_box",
    "npu_points_in_box_all",
    "npu_rotated_iou",
    "npu_rotated_overlaps",
    "npu_unique",
    "npu_voxel_pooling_train",
    "patch_mmcv_version",
    "pixel_group",
    "point",
    "points_in_box",
    "points_in_boxes_all",
    "preprocess",
    "radius",
    "roi_align_rotated",
    "roiaware_pool3d",
    "roipoint_pool3d",
    "scatter_add",
    "scatter_max",
    "scatter_mean",
    "sigmoid_focal_loss",
    "three_interpolate",
    "three_nn",
    "unique_voxel",
    "voxelization",
]

__getattr__ = missing_attribute("mx_driving")

npu_nms3d_on_sight = nms3d_on_sight

_layout.add_modules(__name__)
_pickling.pickle_under(__name__)
