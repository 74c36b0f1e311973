"""Points in boxes, overlaps and NMS. A box's z is its bottom, except in `boxes_iou3d`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check
from ...ops.boxes.box_iou import box_iou3d
from ...ops.boxes.nms_bev import nms_bev
from ...ops.boxes.points_in_boxes import points_in_boxes, points_in_boxes_mask
from .._common.box_formats import check_columns, from_corners, negate_yaw
from .._common.boxes import (
    box_iou_rotated,
    boxes_overlap_bev,
    nms3d,
    nms3d_normal,
    points_in_boxes_all,
    roipoint_pool3d,
)

# With the shared calls, which `patching` and the pickles of release 0.1.0 look for here.
__all__ = [
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_overlap_bev",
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
    """(Na, Nb), where z is a box's centre."""
    return box_iou3d(boxes_a, boxes_b, origin="center")


def nms_rotated(
    dets: Tensor,
    scores: Tensor,
    iou_threshold: float,
    labels: Tensor | None = None,
    clockwise: bool = True,
) -> tuple[Tensor, Tensor]:
    """The kept boxes, each with its score as a sixth column, and their indices."""
    check = Check("nms_rotated")
    check_columns(check, 5, dets=dets)
    if labels is not None:
        check.tensors(labels=labels)
        labels = labels.long()  # mmcv takes any type
    kept = nms_bev(dets if clockwise else negate_yaw(dets), scores, iou_threshold, labels=labels)
    return torch.cat([dets[kept], scores[kept, None]], 1), kept


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    """The kernel of `mmcv._ext`, for (x1, y1, x2, y2). `offset` is added to widths and heights."""
    check_columns(Check("nms"), 4, boxes=boxes)
    corners = F.pad(boxes.detach().double(), (0, 1))  # a copy, with a yaw of 0
    corners[:, 2:4] += offset
    return nms_bev(from_corners(corners), scores, iou_threshold)
