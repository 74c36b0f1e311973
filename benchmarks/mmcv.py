"""mmcv's own CPU kernels. This needs an environment with a compiled mmcv."""

from functools import partial

import mmcv.ops
import torch

import voxops

from . import sensors, workloads
from .comparison import Comparison, Comparisons
from .sensors import Sensors
from .suite import Options, Table, with_progress

_FROM_ABOVE = [0, 1, 3, 4, 6]


def _voxelize(name: str, scene: Sensors) -> Comparison:
    scan = workloads.voxelize(name, scene)
    ours, theirs = partial(voxops.voxelize, *scan), partial(mmcv.ops.voxelization, *scan)
    return Comparison(ours, theirs, lambda a, b: a[0] == b[0])


def _voxel_coords(scene: Sensors) -> Comparison:
    scan = workloads.voxelize("voxels", scene)[:3]
    ours, theirs = (
        partial(voxops.voxel_coords, *scan),
        partial(mmcv.ops.voxelization, *scan, -1, -1),
    )
    return Comparison(ours, theirs, lambda xyz, zyx: xyz == zyx.flip(1))


def _points_in_boxes(scene: Sensors) -> Comparison:
    held = workloads.boxes("points_in_boxes_mask", scene)
    ours = partial(voxops.points_in_boxes_mask, *held)
    return Comparison(
        ours, partial(mmcv.ops.points_in_boxes_cpu, *held), lambda a, b: (a == b).all(-1)
    )


def _box_iou(scene: Sensors) -> Comparison:
    pairs = [boxes[:, _FROM_ABOVE] for boxes in workloads.boxes("box_iou_bev", scene)]
    ours, theirs = partial(voxops.box_iou_bev, *pairs), partial(mmcv.ops.box_iou_rotated, *pairs)
    return Comparison(ours, theirs, lambda a, b: ((a - b).abs() < 1e-3).all(-1))


def _nms(scene: Sensors) -> Comparison:
    boxes, *rest = workloads.boxes("nms_bev", scene)
    ranked = boxes[:, _FROM_ABOVE], *rest
    ours, theirs = partial(voxops.nms_bev, *ranked), partial(mmcv.ops.nms_rotated, *ranked)
    return Comparison(ours, theirs, lambda a, b: torch.isin(b[1], a))


_COMPARISONS: Comparisons = {
    **{f"voxelize {name}": partial(_voxelize, name) for name in ("pillars", "voxels")},
    "voxel_coords voxels": _voxel_coords,
    "points_in_boxes_mask": _points_in_boxes,
    "box_iou_bev": _box_iou,
    "nms_bev": _nms,
}


def run(options: Options) -> Table:
    torch.set_num_threads(options.threads)
    scene = sensors.load(options.data)
    rows = [
        [name, *_COMPARISONS[name](scene).figures(options.seconds)]
        for name in with_progress(filter(options.wants, _COMPARISONS))
    ]
    setting = f"mmcv {mmcv.__version__}, torch {torch.__version__}."
    return Table(["Case", "Ours, ms", "mmcv, ms", "Ratio"], rows, [setting])
