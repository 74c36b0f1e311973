from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._inputs import as_batch_of_one, comparable, plain
from .._common.inside import is_inside, with_cos_sin
from .._common.pairs import in_chunks, xyz_planes


def points_in_boxes(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """See `voxops.points_in_boxes`."""
    if points.ndim == 2:
        return as_batch_of_one(points_in_boxes, points, boxes, origin=origin)
    # A first column of zeros wins where no box holds the point.
    masks = _masks(points, boxes, origin)
    return torch.cat([F.pad(mask.byte(), (1, 0)).argmax(-1) - 1 for mask in masks], 1)


def points_in_boxes_mask(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """See `voxops.points_in_boxes_mask`."""
    if points.ndim == 2:
        return as_batch_of_one(points_in_boxes_mask, points, boxes, origin=origin)
    return torch.cat(list(_masks(points, boxes, origin)), 1)


def _masks(points: Tensor, boxes: Tensor, origin: str) -> Iterator[Tensor]:
    """(B, n, M), for a few points at a time."""
    points, boxes = comparable(points[..., :3], boxes[..., :7])
    boxes = with_cos_sin(boxes)
    for part in in_chunks(points, boxes):
        yield is_inside(xyz_planes(part), boxes, plain(origin)).mT
