"""Every public name of DrivingSDK 26.0, in each module where it can be imported."""

import pickle
from importlib import import_module

import pytest
import torch

import voxops
from voxops.compat import mx_driving as mx

# Each of these is in the module of `ops` that has its name.
IN_THEIR_OWN_MODULES = """
    assign_score_withk bev_pool bev_pool_v2 bev_pool_v3 border_align boxes_overlap_bev
    cal_anchors_heading cartesian_to_frenet cylinder_query deform_conv2d furthest_point_sampling
    geometric_kernel_attention graph_softmax grid_sampler2d_v2 grid_sampler3d_v1 group_points
    hypot knn modulated_deform_conv2d multi_scale_deformable_attn nms3d nms3d_normal
    nms3d_on_sight npu_add_relu npu_assign_target_of_single_head npu_batch_matmul
    npu_deformable_aggregation npu_draw_gaussian_to_heatmap npu_dynamic_scatter
    npu_fake_tensor_quant npu_gaussian npu_index_select npu_max_pool2d npu_points_in_box
    npu_points_in_box_all npu_unique pixel_group radius roi_align_rotated roiaware_pool3d
    roipoint_pool3d scatter_add scatter_max scatter_mean sigmoid_focal_loss three_interpolate
    three_nn unique_voxel voxelization
"""
ELSEWHERE = {
    "modules.roi_point_pool_3d": "RoIPointPool3d",
    "modules.sparse_conv": "SparseConv3d SparseConvolution SparseInverseConv3d SubMConv3d",
    "modules.sparse_modules": "SparseConvTensor SparseModule SparseSequential",
    "modules.voxelization": "Voxelization",
    "ops.box_iou": "box_iou_quadri box_iou_rotated",
    "ops.boxes_overlap_bev": "boxes_iou_bev npu_boxes_overlap_bev",
    "ops.deform_conv2d": "DeformConv2dFunction",
    "ops.diff_iou_rotated": "diff_iou_rotated_2d",
    "ops.furthest_point_sampling": "npu_furthest_point_sampling",
    "ops.furthest_point_sampling_with_dist": "furthest_point_sample_with_dist",
    "ops.fused_bias_leaky_relu": "npu_fused_bias_leaky_relu",
    "ops.modulated_deform_conv2d": "ModulatedDeformConv2dFunction",
    "ops.group_points": "npu_group_points",
    "ops.multi_scale_deformable_attn": """
        MultiScaleDeformableAttnFunction npu_multi_scale_deformable_attn_function
    """,
    "ops.nms3d": "npu_nms3d",
    "ops.nms3d_normal": "npu_nms3d_normal",
    "ops.npu_deformable_aggregation": "deformable_aggregation",
    "ops.npu_dynamic_scatter": "dynamic_scatter",
    "ops.npu_fake_tensor_quant": "npu_fake_tensor_quant_inplace npu_fake_tensor_quant_with_axis",
    "ops.npu_points_in_box": "points_in_box",
    "ops.npu_points_in_box_all": "points_in_boxes_all",
    "ops.rotated_iou": "npu_rotated_iou",
    "ops.rotated_overlaps": "npu_rotated_overlaps",
    "ops.voxel_pooling_train": "npu_voxel_pooling_train",
    "patcher": "default_patcher_builder patch_mmcv_version",
}
OLDER_MODULES = {
    "common": "assign_score_withk hypot knn scatter_max scatter_mean three_interpolate three_nn",
    "detection": """
        border_align box_iou_quadri boxes_overlap_bev nms3d nms3d_normal npu_boxes_overlap_bev
        npu_nms3d npu_nms3d_normal npu_rotated_iou npu_rotated_overlaps pixel_group
        roi_align_rotated roiaware_pool3d
    """,
    "fused": """
        DeformConv2dFunction ModulatedDeformConv2dFunction MultiScaleDeformableAttnFunction
        deform_conv2d modulated_deform_conv2d multi_scale_deformable_attn npu_add_relu
        npu_deformable_aggregation npu_fused_bias_leaky_relu npu_max_pool2d
        npu_multi_scale_deformable_attn_function
    """,
    "point": """
        Voxelization bev_pool bev_pool_v2 bev_pool_v3 furthest_point_sample_with_dist
        furthest_point_sampling group_points npu_dynamic_scatter npu_furthest_point_sampling
        npu_group_points npu_voxel_pooling_train voxelization
    """,
    "preprocess": """
        RoIPointPool3d npu_points_in_box npu_points_in_box_all points_in_boxes_all
        roipoint_pool3d
    """,
    "spconv": """
        SparseConv3d SparseConvTensor SparseConvolution SparseInverseConv3d SparseModule
        SparseSequential SubMConv3d
    """,
}
NOT_AT_THE_TOP = {
    "_C": """
        npu_bev_pool npu_bev_pool_backward npu_bev_pool_v2 npu_bev_pool_v2_backward point_to_voxel
        sigmoid_focal_loss sigmoid_focal_loss_backward unique_voxel voxel_to_point
    """,
    "modules.sparse_modules": "RemoveGrid ToDense is_spconv_module",
    "modules.sparse_structure": "SparseConvTensor",
    "ops.scatter_max": "ScatterMaxFunction",
    "ops.sparse_functional": "SubMConvFunction",
    "patcher": """
        AtomicPatch BatchMatmul DDP DeformConv MSDA ModulatedDeformConv NuScenesDataset
        NuScenesMetric NumpyCompat OptimizerHooks Patch Patcher PatcherBuilder ResNetAddRelu
        ResNetFP16 ResNetMaxPool SparseConv3D Stream TensorIndex TorchScatter batch_matmul dc ddp
        default_patcher ensure_mmcv_version index mdc msda numpy_type nuscenes_dataset
        nuscenes_metric optimizer_hooks optimizer_wrapper pseudo_sampler resnet_add_relu
        resnet_fp16 resnet_maxpool scatter spconv3d stream
    """,
    "patcher.patch": "AtomicPatch Patch with_imports",
    "patcher.patcher": "Patch Patcher PatcherBuilder",
}


def places(table):
    return [(module, name) for module, names in table.items() for name in names.split()]


PUBLIC = [(f"ops.{name}", name) for name in IN_THEIR_OWN_MODULES.split()] + places(ELSEWHERE)


@pytest.fixture(autouse=True)
def installed():
    with voxops.compat.install():
        yield


def test_every_public_name_is_at_the_top_and_in_its_modules():
    assert len({name for _, name in PUBLIC}) == 84
    for module, name in PUBLIC + places(OLDER_MODULES):
        assert name in mx.__all__
        assert getattr(import_module(f"mx_driving.{module}"), name) is getattr(mx, name), name


def test_modules_are_attributes_after_a_bare_import():
    for module, name in PUBLIC + places(NOT_AT_THE_TOP):
        found = import_module("mx_driving")
        for part in module.split("."):
            found = getattr(found, part)
        assert found is import_module(f"mx_driving.{module}")
        assert hasattr(found, name), name


def test_a_function_class_applies_its_operator():
    from mx_driving.ops.hypot import Hypot

    assert Hypot.apply(torch.tensor(3.0), torch.tensor(4.0)) == 5
    assert pickle.loads(pickle.dumps(Hypot)) is Hypot


def test_remove_grid():
    x = mx.SparseConvTensor(torch.ones(1, 1), torch.zeros(1, 4).int(), [1, 1, 1], 1, torch.ones(1))
    assert mx.SparseSequential(mx.modules.sparse_modules.RemoveGrid())(x).grid is None
