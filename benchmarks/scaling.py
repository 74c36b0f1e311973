"""Time and peak memory at a usual size, and at ten times that."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import voxops
from voxops._demo.timing import median_seconds

from . import jobs, sensors, workloads
from .memory import peak_bytes
from .processes import REUSE_MEMORY, in_new_process
from .suite import Options, Table

_Call = Callable[[], object]

_STREET_WIDTH = 100.0


def _side_by_side(rows: Tensor, times: int) -> Tensor:
    """Copies of a scene's points or boxes, shuffled together."""
    shifts = torch.zeros(times, 1, rows.shape[-1])
    shifts[:, 0, 1] = _STREET_WIDTH * torch.arange(times)
    copies = (rows + shifts).flatten(0, 1)
    return copies[torch.randperm(len(copies))]


def _on_scene(scene: sensors.Sensors, times: int) -> dict[str, _Call]:
    points, centers = (_side_by_side(t, times)[None] for t in workloads.sampled_cloud(scene))
    boxes = _side_by_side(workloads.boxes("nms_bev", scene)[0], times)
    few, scores = boxes[None, : 512 * times], torch.rand(len(boxes))
    pairs = boxes[: round(1000 * math.sqrt(times))]
    space = (0.1, 0.1, 0.2), (0, -50, -3, 80, _STREET_WIDTH * times, 3)
    rig, grid_size = workloads.lift_splat(scene)[2:]
    return {
        "splat_plan": partial(voxops.splat_plan, rig.repeat(1, times, 1, 1, 1, 1), grid_size),
        "furthest_point_sample": partial(voxops.furthest_point_sample, points, 4096 * times),
        "knn": partial(voxops.knn, centers, points, 3),
        "ball_query": partial(voxops.ball_query, points, centers, 0.5, 32),
        "voxelize": partial(voxops.voxelize, points[0], *space, 10, 16_000 * times),
        "voxel_coords": partial(voxops.voxel_coords, points, *space),
        "points_in_boxes": partial(voxops.points_in_boxes, points, few),
        "points_in_boxes_mask": partial(voxops.points_in_boxes_mask, points, few[:, :512]),
        "box_iou_bev": partial(voxops.box_iou_bev, pairs, pairs),
        "box_iou3d": partial(voxops.box_iou3d, pairs, pairs),
        "nms_bev": partial(voxops.nms_bev, boxes, scores, 0.8),
    }


def _step(job: jobs.Job) -> _Call:
    leaves = [tensor.requires_grad_() for tensor in job.inputs]
    grad = torch.randn_like(job.ours(*leaves))
    return lambda: torch.autograd.grad(job.ours(*leaves), leaves, grad)


def _calls(folder: Path | None, times: int) -> dict[str, Callable[[], _Call]]:
    variant = jobs.Variant(places=262_144 * times)
    on_scene = _on_scene(sensors.load(folder), times)
    return {
        **{f"{m.__name__}, both ways": partial(lambda m: _step(m(variant)), m) for m in jobs.JOBS},
        **{name: partial(on_scene.__getitem__, name) for name in on_scene},
    }


def _rows(options: Options) -> list[list[str]]:
    torch.manual_seed(0)
    usual, large = (_calls(options.data, times) for times in (1, 10))
    rows = []
    for name in filter(options.wants, usual):
        calls = usual[name](), large[name]()
        peaks = [peak_bytes(call) for call in calls]
        times = median_seconds(calls, rounds=5, budget=1)
        figures = times[0] * 1e3, times[1] / times[0], peaks[0] / 1e6, peaks[1] / peaks[0]
        rows.append([name, *(f"{figure:.1f}" for figure in figures)])
    return rows


def run(options: Options) -> Table:
    # Otherwise only the larger size would get fresh pages.
    rows = in_new_process(options.threads, REUSE_MEMORY, _rows, options)
    return Table(["Operator", "Time, ms", "Grows by", "Peak, MB", "Grows by"], rows)
