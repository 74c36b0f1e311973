"""Puts our functions in place of mmcv's, and takes them out again.

Most replace a wrapper in `mmcv.ops` rather than its kernel: some wrappers name CUDA themselves, and
the others clear an output that ours would then have to be copied into.
"""

import importlib
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from types import ModuleType
from typing import Any

from torch import Tensor

from .._common import focal_loss
from .._common.imports import rebind, when_imported
from .._common.sparse_containers import dense
from .._common.voxel_reductions import roiaware_pool3d
from . import attention, boxes, convolution, extension, nms, points, scatter, sparse, voxels

Function = Callable[..., Any]

# By the module of `mmcv.ops` that defines them, under their own names.
_WRAPPERS: dict[str, list[Function]] = {
    "ball_query": [points.ball_query],
    "box_iou_rotated": [boxes.box_iou_rotated],
    "deform_conv": [convolution.deform_conv2d],
    "diff_iou_rotated": [boxes.diff_iou_rotated_2d, boxes.diff_iou_rotated_3d],
    "furthest_point_sample": [points.furthest_point_sample, points.furthest_point_sample_with_dist],
    "gather_points": [points.gather_points],
    "group_points": [points.grouping_operation],
    "iou3d": [boxes.boxes_iou3d, boxes.boxes_overlap_bev, boxes.nms3d, boxes.nms3d_normal],
    "knn": [points.knn],
    "modulated_deform_conv": [convolution.modulated_deform_conv2d],
    "multi_scale_deform_attn": [attention.multi_scale_deformable_attn_pytorch],
    "nms": [nms.batched_nms, nms.nms_rotated],
    "points_in_boxes": [
        boxes.points_in_boxes_all,
        boxes.points_in_boxes_cpu,
        boxes.points_in_boxes_part,
    ],
    "scatter_points": [scatter.dynamic_scatter],
    "three_interpolate": [points.three_interpolate],
    "three_nn": [points.three_nn],
    "voxelize": [voxels.voxelization],
}

# By module and name, the `autograd.Function` classes whose `apply` is called directly.
_APPLIED: dict[tuple[str, str], Function] = {
    ("deform_conv", "DeformConv2dFunction"): convolution.deform_conv2d,
    ("modulated_deform_conv", "ModulatedDeformConv2dFunction"): convolution.modulated_deform_conv2d,
    ("multi_scale_deform_attn", "MultiScaleDeformableAttnFunction"): attention.apply,
    ("roiaware_pool3d", "RoIAwarePool3dFunction"): roiaware_pool3d,
    ("roipoint_pool3d", "RoIPointPool3dFunction"): boxes.roipoint_pool3d,
}

# By module, class and name, the methods of its layers and of its sparse tensor.
_METHODS: dict[tuple[str, str, str], Function] = {
    ("scatter_points", "DynamicScatter", "forward"): scatter.reduce_batch,
    ("sparse_conv", "SparseConvolution", "forward"): sparse.convolve,
    ("sparse_pool", "SparseMaxPool", "forward"): sparse.pool,
    ("sparse_structure", "SparseConvTensor", "dense"): dense,
}

# In `mmcv._ext`. MMDetection3D has its own wrappers for voxels, and BEVFormer for attention.
_KERNELS: list[Function] = [
    attention.ms_deform_attn_backward,
    attention.ms_deform_attn_forward,
    focal_loss.sigmoid_focal_loss_backward,
    focal_loss.sigmoid_focal_loss_forward,
    nms.nms,
    scatter.dynamic_point_to_voxel_backward,
    scatter.dynamic_point_to_voxel_forward,
    voxels.dynamic_voxelize_forward,
    voxels.hard_voxelize_forward,
]

# The rest of its interface that is written in terms of those.
_BUILT_ON_THEM = [
    "DeformConv2d",
    "DeformConv2dPack",
    "DynamicScatter",
    "ModulatedDeformConv2d",
    "ModulatedDeformConv2dPack",
    "MultiScaleDeformableAttention",
    "PointsSampler",
    "QueryAndGroup",
    "RoIAwarePool3d",
    "RoIPointPool3d",
    "SigmoidFocalLoss",
    "SparseConv2d",
    "SparseConv3d",
    "SparseConvTensor",
    "SparseConvTranspose2d",
    "SparseConvTranspose3d",
    "SparseInverseConv2d",
    "SparseInverseConv3d",
    "SparseMaxPool2d",
    "SparseMaxPool3d",
    "SparseSequential",
    "SubMConv2d",
    "SubMConv3d",
    "Voxelization",
    "boxes_iou_bev",
    "nms",
    "nms_bev",
    "nms_normal_bev",
    "sigmoid_focal_loss",
]

# Where MMDetection3D, from 1.1 and before it, picks spconv's layers over mmcv's. With a compiled
# mmcv it must go on using mmcv's CUDA kernels, and writing its checkpoints in mmcv's layout.
PREFERRED_TO_SPCONV = dict.fromkeys(
    ["mmdet3d.models.layers.spconv", "mmdet3d.ops.spconv"], extension.is_compiled
)


def supported_names() -> list[str]:
    """Those of `mmcv.ops`."""
    wrappers = [function.__name__ for functions in _WRAPPERS.values() for function in functions]
    return sorted([*wrappers, *_BUILT_ON_THEM], key=str.lower)


def patch(undo: ExitStack) -> None:
    """Imports no part of mmcv that is not in use. Later imports go on adding to `undo`."""
    undo.callback(extension.forget_stand_in)
    stand_in = extension.StandInLoader()
    undo.callback(when_imported(extension.NAME, lambda ext: _patch_kernels(undo, ext), stand_in))
    undo.callback(when_imported("mmcv.ops", lambda ops: _patch_wrappers(undo, ops)))


def _patch_kernels(undo: ExitStack, compiled: ModuleType) -> None:
    for ours in _KERNELS:
        theirs = getattr(compiled, ours.__name__, ours)
        _replace(undo, compiled, ours.__name__, _by_device(ours, theirs, compiled))


def _patch_wrappers(undo: ExitStack, ops: ModuleType) -> None:
    compiled = importlib.import_module(extension.NAME)
    pairs = []
    for module, functions in _WRAPPERS.items():
        for ours in functions:
            # Releases and forks have different subsets.
            if theirs := getattr(sys.modules.get(f"mmcv.ops.{module}"), ours.__name__, None):
                replacement = _by_device(ours, theirs, compiled)
                home = "mmcv.ops" if hasattr(ops, ours.__name__) else f"mmcv.ops.{module}"
                replacement.__module__ = home  # where pickle will find it
                pairs.append((theirs, replacement))
    rebind(pairs)
    undo.callback(rebind, [(new, old) for old, new in pairs])

    for (module, name), ours in _APPLIED.items():
        if owner := getattr(sys.modules.get(f"mmcv.ops.{module}"), name, None):
            _replace(undo, owner, "apply", _applying(owner, ours, compiled))

    for (module, name, method), ours in _METHODS.items():
        if owner := getattr(sys.modules.get(f"mmcv.ops.{module}"), name, None):
            _replace(undo, owner, method, _by_device(ours, getattr(owner, method), compiled))
    if owner := getattr(sys.modules.get("mmcv.ops.sparse_conv"), "SparseConvolution", None):
        _replace(undo, owner, "_load_from_state_dict", sparse.weight_loader(owner))


def _applying(owner: Any, ours: Function, compiled: ModuleType) -> object:
    """An `apply` that leaves a subclass its own passes, if it has any."""
    call = _by_device(ours, owner.apply, compiled)

    def apply(cls: type, *args: Any, **kwargs: Any) -> Any:
        passes = "forward", "backward"
        if all(getattr(cls, name, None) is getattr(owner, name, None) for name in passes):
            return call(*args, **kwargs)
        return super(owner, cls).apply(*args, **kwargs)

    return classmethod(apply)


def _replace(undo: ExitStack, owner: object, name: str, replacement: object) -> None:
    if name in vars(owner):
        undo.callback(setattr, owner, name, vars(owner)[name])
    else:
        undo.callback(delattr, owner, name)
    setattr(owner, name, replacement)


def _by_device(ours: Function, theirs: Function, compiled: ModuleType) -> Function:
    """`ours` may also return NotImplemented, to leave a call to `theirs`."""

    @wraps(ours)
    def call(*args: Any, **kwargs: Any) -> Any:
        values = (_tensor_in(value) for value in (*args, *kwargs.values()))
        tensors = (value for value in values if isinstance(value, Tensor))
        device_type = next((tensor.device.type for tensor in tensors), "cpu")
        if not extension.has_kernels_for(compiled, device_type):
            result = ours(*args, **kwargs)
            if result is not NotImplemented:
                return result
        return theirs(*args, **kwargs)

    return call


def _tensor_in(value: object) -> object:
    """A sparse tensor's features."""
    return getattr(value, "features", None) if hasattr(value, "indice_dict") else value
