"""Supplies the modules that would need a compiler or a GPU."""

from contextlib import ExitStack

from .._common import bev_pool_ext, extensions, kitti_iou
from . import voxel_layer

_BEVFUSION = "projects.BEVFusion.bevfusion.ops"


def patch(undo: ExitStack) -> None:
    kitti_iou.supply(undo, "mmdet3d.evaluation.functional.kitti_utils.rotate_iou")
    extensions.supply(undo, f"{_BEVFUSION}.bev_pool.bev_pool_ext", bev_pool_ext.FUNCTIONS)
    extensions.supply(undo, f"{_BEVFUSION}.voxel.voxel_layer", voxel_layer.FUNCTIONS)
