"""mmcv's own CPU kernels. This needs an environment with a compiled mmcv."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mmcv.ops
import torch
from torch import Tensor

import voxops
from voxops._demo.timing import median_seconds

from . import sensors, workloads
from .suite import Options, Table

_Call = Callable[[], Any]
_Compare = Callable[[Any, Any], Tensor]  # the two results, to where they agree

_FROM_ABOVE = [0, 1, 3, 4, 6]


def _cases(scene: sensors.Sensors) -> Iterator[tuple[str, _Call, _Call, _Compare]]:
    calls: tuple[_Call, _Call]
    for name in ("pillars", "voxels"):
        scan = workloads.voxelize(name, scene)
        calls = partial(voxops.voxelize, *scan), partial(mmcv.ops.voxelization, *scan)
        yield f"voxelize {name}", *calls, lambda ours, theirs: ours[0] == theirs[0]

    held = workloads.boxes("points_in_boxes_mask", scene)
    calls = (
        partial(voxops.points_in_boxes_mask, *held),
        partial(mmcv.ops.points_in_boxes_cpu, *held),
    )
    yield "points_in_boxes_mask", *calls, lambda ours, theirs: (ours == theirs).all(-1)

    pairs = [boxes[:, _FROM_ABOVE] for boxes in workloads.boxes("box_iou_bev", scene)]
    calls = partial(voxops.box_iou_bev, *pairs), partial(mmcv.ops.box_iou_rotated, *pairs)
    yield "box_iou_bev", *calls, lambda ours, theirs: ((ours - theirs).abs() < 1e-3).all(-1)

    boxes, *rest = workloads.boxes("nms_bev", scene)
    ranked = boxes[:, _FROM_ABOVE], *rest
    calls = partial(voxops.nms_bev, *ranked), partial(mmcv.ops.nms_rotated, *ranked)
    yield "nms_bev", *calls, lambda ours, theirs: torch.isin(theirs[1], ours)


def run(options: Options) -> Table:
    torch.set_num_threads(options.threads)
    rows = []
    for name, ours, theirs, compare in _cases(sensors.load(options.data)):
        if not options.wants(name):
            continue
        # Not everywhere, as mmcv rounds differently on faces and edges.
        assert compare(ours(), theirs()).float().mean() > 0.99
        own, peer = median_seconds([ours, theirs], rounds=1, budget=5)
        rows.append([name, *(f"{value:.1f}" for value in (own * 1e3, peer * 1e3, peer / own))])
    setting = f"mmcv {mmcv.__version__}, torch {torch.__version__}."
    return Table(["Case", "Ours, ms", "mmcv, ms", "Ratio"], rows, [setting])
