"""The test of whether a point is inside a box."""

import torch
from torch import Tensor

from ..._widening import widened


def with_cos_sin(boxes: Tensor) -> Tensor:
    """Replaces yaw by its cosine and sine, taken in float64, which some devices lack."""
    boxes = widened(boxes.detach())
    yaw = (boxes[..., 6:] if boxes.is_cuda else boxes[..., 6:].cpu()).double()
    axes = torch.cat([yaw.cos(), yaw.sin()], -1).to(boxes.dtype)
    return torch.cat([boxes[..., :6], axes.to(boxes.device)], -1)


def is_inside(xyz: Tensor, boxes: Tensor, origin: str) -> Tensor:
    """(3, B, N) and (B, M, 8) to (B, M, N)."""
    x, y, z, length, width, height, cos, sin = boxes[..., None].unbind(2)
    dx, dy, dz = (p[:, None] - centre for p, centre in zip(xyz, (x, y, z), strict=True))
    level = (dz >= 0) & (dz <= height) if origin == "bottom" else dz.abs() <= height / 2
    along, across = dx * cos + dy * sin, dy * cos - dx * sin
    inside: Tensor = level & (along.abs() < length / 2) & (across.abs() < width / 2)
    return inside
