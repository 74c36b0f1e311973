"""Supplies what OpenPCDet's `setup.py` would have built, wherever a checkout lacks it."""

from collections.abc import Sequence
from contextlib import ExitStack
from types import ModuleType
from typing import Any

from .._common import bev_pool_ext, extensions, kitti_iou
from .._common.imports import when_imported
from . import (
    ingroup_inds,
    iou3d_nms,
    pointnet2_batch,
    pointnet2_stack,
    roiaware_pool3d,
    roipoint_pool3d,
)

# By their names under `pcdet.ops`.
EXTENSIONS: dict[str, Sequence[Any]] = {
    "bev_pool.bev_pool_ext": bev_pool_ext.FUNCTIONS,
    "ingroup_inds.ingroup_inds_cuda": ingroup_inds.FUNCTIONS,
    "iou3d_nms.iou3d_nms_cuda": iou3d_nms.FUNCTIONS,
    "pointnet2.pointnet2_batch.pointnet2_batch_cuda": pointnet2_batch.FUNCTIONS,
    "pointnet2.pointnet2_stack.pointnet2_stack_cuda": pointnet2_stack.FUNCTIONS,
    "roiaware_pool3d.roiaware_pool3d_cuda": roiaware_pool3d.FUNCTIONS,
    "roipoint_pool3d.roipoint_pool3d_cuda": roipoint_pool3d.FUNCTIONS,
}
_ROTATED_IOUS = "kitti.kitti_object_eval_python.rotate_iou", "once.once_eval.iou_utils"
_VERSION = "0.6.0"  # the release whose extensions these follow


def patch(undo: ExitStack) -> None:
    for name, functions in EXTENSIONS.items():
        extensions.supply(undo, f"pcdet.ops.{name}", functions)
    for name in _ROTATED_IOUS:
        kitti_iou.supply(undo, f"pcdet.datasets.{name}")
    extensions.supply(undo, "pcdet.version", ())
    undo.callback(when_imported("pcdet.version", _give_version))


def _give_version(module: ModuleType) -> None:
    vars(module).setdefault("__version__", _VERSION)
