"""What a call costs when there is next to nothing to compute."""

import timeit
from collections.abc import Callable

import torch

import voxops


def tiny_call_seconds(recorded: bool) -> dict[str, float]:
    """Each operator's best time, which autograd may record. There is no backward pass."""
    volume, grid = torch.randn(1, 2, 3, 3, 3, requires_grad=recorded), torch.rand(1, 1, 1, 4, 3)
    points, boxes = torch.rand(1, 5, 3, requires_grad=recorded), torch.rand(1, 2, 7)
    coords = points.int()
    calls: dict[str, Callable[[], object]] = {
        "grid_sample3d": lambda: voxops.grid_sample3d(volume, grid),
        "adaptive_max_pool3d": lambda: voxops.adaptive_max_pool3d(volume, 2),
        "voxel_pool": lambda: voxops.voxel_pool(coords, points, (2, 2, 1)),
        "roipoint_pool3d": lambda: voxops.roipoint_pool3d(points, points, boxes, 4),
    }
    rounds = [
        [timeit.timeit(call, number=100) / 100 for call in calls.values()] for _ in range(400)
    ]
    return dict(zip(calls, map(min, zip(*rounds, strict=True)), strict=True))
