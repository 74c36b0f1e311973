import torch
import torch.nn.functional as F
from torch import Tensor

from .._common.inside import is_inside, with_cos_sin
from .._common.pairs import in_chunks, xyz_planes


def points_in_boxes(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """See `voxops.points_in_boxes`."""
    boxes = with_cos_sin(boxes)
    # A first column of zeros wins where no box holds the point.
    masks = (is_inside(xyz_planes(part), boxes, origin).mT for part in in_chunks(points, boxes))
    return torch.cat([F.pad(mask.byte(), (1, 0)).argmax(-1) - 1 for mask in masks], 1)


def points_in_boxes_mask(points: Tensor, boxes: Tensor, *, origin: str = "bottom") -> Tensor:
    """See `voxops.points_in_boxes_mask`."""
    boxes = with_cos_sin(boxes)
    return torch.cat(
        [is_inside(xyz_planes(part), boxes, origin).mT for part in in_chunks(points, boxes)], 1
    )
