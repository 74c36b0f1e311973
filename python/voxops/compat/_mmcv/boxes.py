"""Points in boxes, overlaps and NMS. A box's z is its bottom, except in the IoUs."""

import torch
from torch import Tensor

from ..._checks import Check
from ..._torch.autograd import may_be_differentiated
from ..._widening import widened
from ...ops.boxes.box_iou import box_iou3d, overlap_bev
from ...ops.boxes.points_in_boxes import points_in_boxes, points_in_boxes_mask
from .._common.box_formats import as_boxes, positive_sides
from .._common.boxes import (
    box_iou_rotated,
    boxes_overlap_bev,
    nms3d,
    nms3d_normal,
    points_in_boxes_all,
    roipoint_pool3d,
)
from .._common.differentiable_iou import diff_iou_rotated_2d, diff_iou_rotated_3d
from .nms import nms, nms_rotated

# With the shared calls, which `patching` and the pickles of release 0.1.0 look for here.
__all__ = [
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_overlap_bev",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
    "nms",
    "nms3d",
    "nms3d_normal",
    "nms_rotated",
    "points_in_boxes_all",
    "points_in_boxes_cpu",
    "points_in_boxes_part",
    "roipoint_pool3d",
]


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    """(B, N) int32: the first box that holds each point, or -1."""
    return points_in_boxes(points, boxes).int()


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """`points_in_boxes_all` in float32, stored (B, M, N)."""
    Check("points_in_boxes_cpu").tensors(points=points, boxes=boxes)
    return points_in_boxes_mask(points.float(), boxes.float()).mT.contiguous().int().mT


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """(Na, Nb), where z is a box's centre. The gradient holds the area seen from above constant."""
    a, b = map(positive_sides, as_boxes(Check("boxes_iou3d"), 7, boxes_a=boxes_a, boxes_b=boxes_b))
    iou = box_iou3d(a, b, origin="center")
    if not may_be_differentiated(a, b):
        return iou
    # The same value again, in stock PyTorch, only to lend its gradient to the exact one.
    a, b = widened(a), widened(b)
    areas, a = overlap_bev(a, b, "area"), a[:, None]
    tops, bottoms = ([box[..., 2] + side * box[..., 5] for box in (a, b)] for side in (0.5, -0.5))
    shared = areas * (torch.minimum(*tops) - torch.maximum(*bottoms))
    volumes = sum(box[..., 3] * box[..., 4] * box[..., 5] for box in (a, b))
    again = torch.where(iou > 0, shared, 0) / torch.where(iou > 0, volumes - shared, 1)
    return iou + (again - again.detach()).to(iou.dtype)
