"""The modules of DrivingSDK's `ops` and `modules` that would only hold names, made from a table."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType

from .._common.aliases import missing_attribute

# A name, its module, and its `autograd.Function` if that takes the same arguments.
_PLACES = [
    ("RoIPointPool3d", "modules.roi_point_pool_3d", None),
    ("Voxelization", "modules.voxelization", None),
    ("assign_score_withk", "ops.assign_score_withk", "AssignScoreWithkFunction"),
    ("bev_pool", "ops.bev_pool", None),
    ("bev_pool_v2", "ops.bev_pool_v2", None),
    ("bev_pool_v3", "ops.bev_pool_v3", None),
    ("border_align", "ops.border_align", "BorderAlignFunction"),
    ("box_iou_quadri", "ops.box_iou", "BoxIouQuadri"),
    ("box_iou_rotated", "ops.box_iou", "BoxIouRotated"),
    ("boxes_iou_bev", "ops.boxes_overlap_bev", None),
    ("boxes_overlap_bev", "ops.boxes_overlap_bev", None),
    ("npu_boxes_overlap_bev", "ops.boxes_overlap_bev", None),
    ("cal_anchors_heading", "ops.cal_anchors_heading", "CalAnchorsHeading"),
    ("cartesian_to_frenet", "ops.cartesian_to_frenet", "CartesianToFrenet"),
    ("cylinder_query", "ops.cylinder_query", "CylinderQuery"),
    ("deform_conv2d", "ops.deform_conv2d", None),
    ("DeformConv2dFunction", "ops.deform_conv2d", None),
    ("diff_iou_rotated_2d", "ops.diff_iou_rotated", None),
    ("furthest_point_sampling", "ops.furthest_point_sampling", "AdsFurthestPointSampling"),
    ("npu_furthest_point_sampling", "ops.furthest_point_sampling", None),
    (
        "furthest_point_sample_with_dist",
        "ops.furthest_point_sampling_with_dist",
        "AdsFurthestPointSamplingWithDistFunction",
    ),
    ("npu_fused_bias_leaky_relu", "ops.fused_bias_leaky_relu", "FusedBiasLeakyReLU"),
    (
        "geometric_kernel_attention",
        "ops.geometric_kernel_attention",
        "GeometricKernelAttentionFunc",
    ),
    ("graph_softmax", "ops.graph_softmax", "GraphSoftmax"),
    ("grid_sampler2d_v2", "ops.grid_sampler2d_v2", "GridSampler2dV2Function"),
    ("grid_sampler3d_v1", "ops.grid_sampler3d_v1", "GridSamplerFunction"),
    ("group_points", "ops.group_points", "AdsGroupPoints"),
    ("npu_group_points", "ops.group_points", None),
    ("hypot", "ops.hypot", "Hypot"),
    ("knn", "ops.knn", "Knn"),
    ("modulated_deform_conv2d", "ops.modulated_deform_conv2d", None),
    ("ModulatedDeformConv2dFunction", "ops.modulated_deform_conv2d", None),
    ("multi_scale_deformable_attn", "ops.multi_scale_deformable_attn", None),
    ("MultiScaleDeformableAttnFunction", "ops.multi_scale_deformable_attn", None),
    ("npu_multi_scale_deformable_attn_function", "ops.multi_scale_deformable_attn", None),
    ("nms3d", "ops.nms3d", "Nms3dFunction"),
    ("npu_nms3d", "ops.nms3d", None),
    ("nms3d_normal", "ops.nms3d_normal", "AdsNms3dNormalFunction"),
    ("npu_nms3d_normal", "ops.nms3d_normal", None),
    ("nms3d_on_sight", "ops.nms3d_on_sight", "Nms3dOnSightFunction"),
    ("npu_nms3d_on_sight", "ops.nms3d_on_sight", None),
    ("npu_add_relu", "ops.npu_add_relu", "AddReluFunction"),
    (
        "npu_assign_target_of_single_head",
        "ops.npu_assign_target_of_single_head",
        "AssignTargetOfSingleHead",
    ),
    ("npu_batch_matmul", "ops.npu_batch_matmul", None),
    ("npu_deformable_aggregation", "ops.npu_deformable_aggregation", "AdsDeformableAggregation"),
    ("deformable_aggregation", "ops.npu_deformable_aggregation", None),
    (
        "npu_draw_gaussian_to_heatmap",
        "ops.npu_draw_gaussian_to_heatmap",
        "DrawGaussianToHeatmapFunction",
    ),
    ("npu_dynamic_scatter", "ops.npu_dynamic_scatter", "DynamicScatterFunction"),
    ("dynamic_scatter", "ops.npu_dynamic_scatter", None),
    ("npu_fake_tensor_quant", "ops.npu_fake_tensor_quant", None),
    ("npu_fake_tensor_quant_inplace", "ops.npu_fake_tensor_quant", None),
    ("npu_fake_tensor_quant_with_axis", "ops.npu_fake_tensor_quant", None),
    ("npu_gaussian", "ops.npu_gaussian", "GaussianFunction"),
    ("npu_index_select", "ops.npu_index_select", "IndexSelectFunction"),
    ("npu_max_pool2d", "ops.npu_max_pool2d", "MaxPool2d"),
    ("npu_points_in_box", "ops.npu_points_in_box", "PointsInBoxFunction"),
    ("points_in_box", "ops.npu_points_in_box", None),
    ("npu_points_in_box_all", "ops.npu_points_in_box_all", "PointsInBoxAllFunction"),
    ("points_in_boxes_all", "ops.npu_points_in_box_all", None),
    ("npu_unique", "ops.npu_unique", "UniqueFunction"),
    ("pixel_group", "ops.pixel_group", "PixelGroupFunction"),
    ("radius", "ops.radius", "Radius"),
    ("roi_align_rotated", "ops.roi_align_rotated", "RoIAlignRotatedFunction"),
    ("roiaware_pool3d", "ops.roiaware_pool3d", "RoIAwarePool3dFunction"),
    ("roipoint_pool3d", "ops.roipoint_pool3d", "RoipointPool3dFunction"),
    ("npu_rotated_iou", "ops.rotated_iou", None),
    ("npu_rotated_overlaps", "ops.rotated_overlaps", None),
    ("scatter_add", "ops.scatter_add", "ScatterAddFunction"),
    ("scatter_mean", "ops.scatter_mean", "ScatterMeanFunction"),
    ("sigmoid_focal_loss", "ops.sigmoid_focal_loss", "SigmoidFocalLossFunction"),
    ("three_interpolate", "ops.three_interpolate", "ThreeInterpolateFunction"),
    ("three_nn", "ops.three_nn", "ThreeNN"),
    ("unique_voxel", "ops.unique_voxel", "UniqueVoxelFunction"),
    ("npu_voxel_pooling_train", "ops.voxel_pooling_train", "AdsVoxelPoolingFunction"),
    ("voxelization", "ops.voxelization", None),
]


def add_modules(package_name: str) -> None:
    """Each Function has only an `apply`."""
    package = sys.modules[package_name]
    for name, path, function in _PLACES:
        module, operator = _module_at(package_name, path), getattr(package, name)
        setattr(module, name, operator)
        if function is not None:
            members = {"apply": staticmethod(operator), "__module__": module.__name__}
            setattr(module, function, type(function, (), members))


def _module_at(package_name: str, path: str) -> ModuleType:
    if (name := f"{package_name}.{path}") not in sys.modules:
        module = sys.modules[name] = module_from_spec(ModuleSpec(name, None))
        vars(module)["__getattr__"] = missing_attribute(f"mx_driving.{path}")
        parent, _, child = name.rpartition(".")
        setattr(sys.modules[parent], child, module)
    return sys.modules[name]
