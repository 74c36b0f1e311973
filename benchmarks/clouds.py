"""Point clouds of any size, for the operators that have no channels."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from . import workloads
from .jobs import Variant
from .sensors import Sensors

_STREET_WIDTH = 100.0

_VoxelGrid = tuple[tuple[float, ...], tuple[float, ...]]  # voxel_size and point_range


@dataclass(frozen=True)
class Cloud:
    """Uniform, at a density that does not depend on its size. M is a quarter of N."""

    points: Tensor  # (B, N, 3)
    centers: Tensor  # (B, M, 3)
    boxes: Tensor  # (B, M, 7)
    grid: _VoxelGrid


def uniform_cloud(v: Variant) -> Cloud:
    side, few = math.sqrt(v.elements), v.elements // 4
    points = torch.rand(v.batch, v.elements, 3) * torch.tensor([side, side, 2])
    boxes = torch.cat([points[:, :few], 1 + 3 * torch.rand(v.batch, few, 4)], 2)
    points, grid = points.to(v.dtype), ((0.5, 0.5, 1), (0, 0, 0, side, side, 2))
    return Cloud(points, points[:, :few], boxes.to(v.dtype), grid)


@dataclass(frozen=True)
class Streets:
    """Copies of one scan and its proposals, side by side and shuffled together."""

    sensors: Sensors
    copies: int
    points: Tensor  # (1, N, 3)
    centers: Tensor  # (1, M, 3)
    boxes: Tensor  # (K, 7)
    grid: _VoxelGrid


def streets(sensors: Sensors, copies: int) -> Streets:
    def side_by_side(rows: Tensor) -> Tensor:
        shifts = torch.zeros(copies, 1, rows.shape[-1])
        shifts[:, 0, 1] = _STREET_WIDTH * torch.arange(copies)
        shifted = (rows + shifts).flatten(0, 1)
        return shifted[torch.randperm(len(shifted))]

    points, centers = (side_by_side(t)[None] for t in workloads.sampled_cloud(sensors))
    boxes = side_by_side(workloads.boxes("nms_bev", sensors)[0])
    grid = (0.1, 0.1, 0.2), (0, -50, -3, 80, _STREET_WIDTH * copies, 3)
    return Streets(sensors, copies, points, centers, boxes, grid)
