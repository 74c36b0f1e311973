from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import Lengths, as_batch_of_one, comparable, plain
from .._common.inside import is_inside, with_cos_sin
from .._common.pairs import in_chunks, xyz_planes
from .._common.stacks import each_pair


def points_in_boxes(
    points: Tensor,
    boxes: Tensor,
    *,
    origin: str = "bottom",
    lengths: Lengths | None = None,
    box_lengths: Lengths | None = None,
) -> Tensor:
    """See `voxops.points_in_boxes`."""
    if lengths is not None:
        parts = []
        for first, own, cloud in each_pair(boxes, box_lengths, points, lengths):
            found = points_in_boxes(cloud, own, origin=origin)
            parts.append(torch.where(found < 0, found, first + found))
        return torch.cat(parts)
    if points.ndim == 2:
        return as_batch_of_one(points_in_boxes, points, boxes, origin=origin)
    return torch.cat([_first_box(mask) for mask in _masks(points, boxes, origin)], 1)


def points_in_boxes_mask(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """See `voxops.points_in_boxes_mask`."""
    if points.ndim == 2:
        return as_batch_of_one(points_in_boxes_mask, points, boxes, origin=origin)
    return torch.cat(list(_masks(points, boxes, origin)), 1)


def _first_box(mask: Tensor) -> Tensor:
    # A first column of zeros wins where no box holds the point.
    return F.pad(mask.byte(), (1, 0)).argmax(-1) - 1


def _masks(points: Tensor, boxes: Tensor, origin: str) -> Iterator[Tensor]:
    """(B, n, M), for a few points at a time."""
    points, boxes = comparable(points[..., :3], boxes[..., :7])
    boxes = with_cos_sin(boxes)
    for part in in_chunks(points, boxes):
        yield is_inside(xyz_planes(part), boxes, plain(origin)).mT
