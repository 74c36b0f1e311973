import torch
import torch.nn.functional as F
from torch import Tensor

from .._widening import widened
from ._pairs import in_parts, planes


def points_in_boxes(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """See `voxops.points_in_boxes`."""
    boxes = _with_axes(boxes)
    # A first column of zeros wins where no box holds the point.
    masks = (_inside(planes(part), boxes, origin).mT for part in in_parts(points, boxes))
    return torch.cat([F.pad(mask.byte(), (1, 0)).argmax(-1) - 1 for mask in masks], 1)


def points_in_boxes_mask(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """See `voxops.points_in_boxes_mask`."""
    boxes = _with_axes(boxes)
    return torch.cat(
        [_inside(planes(part), boxes, origin).mT for part in in_parts(points, boxes)], 1
    )


def _with_axes(boxes: Tensor) -> Tensor:
    """With yaw's cosine and sine in its place. They need float64, which some devices lack."""
    boxes = widened(boxes.detach())
    yaw = boxes[..., 6:].cpu().double()
    axes = torch.cat([yaw.cos(), yaw.sin()], -1).to(boxes.dtype)
    return torch.cat([boxes[..., :6], axes.to(boxes.device)], -1)


def _inside(xyz: Tensor, boxes: Tensor, origin: str) -> Tensor:
    """(3, B, N) and (B, M, 8) to (B, M, N)."""
    x, y, z, length, width, height, cos, sin = boxes[..., None].unbind(2)
    dx, dy, dz = (p[:, None] - centre for p, centre in zip(xyz, (x, y, z), strict=True))
    level = (dz >= 0) & (dz <= height) if origin == "bottom" else dz.abs() <= height / 2
    along, across = dx * cos + dy * sin, dy * cos - dx * sin
    inside: Tensor = level & (along.abs() < length / 2) & (across.abs() < width / 2)
    return inside
