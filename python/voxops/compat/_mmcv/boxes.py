"""Points in boxes, overlaps and NMS. A box's z is its bottom, except in `boxes_iou3d`."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..._checks import Check
from ...ops.box_iou import box_iou3d, overlap_bev
from ...ops.nms_bev import nms_bev
from ...ops.points_in_boxes import points_in_boxes, points_in_boxes_mask
from ...ops.roipoint_pool3d import roipoint_pool3d as _pool
from .._box_formats import check_columns, from_corners, turned_back, unturned


def points_in_boxes_part(points: Tensor, boxes: Tensor) -> Tensor:
    """(B, N) int32: the first box that holds each point, or -1."""
    return points_in_boxes(points, boxes).int()


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    """(B, N, M) int32: 1 where a point is in a box."""
    return points_in_boxes_mask(points, boxes).int()


def points_in_boxes_cpu(points: Tensor, boxes: Tensor) -> Tensor:
    """`points_in_boxes_all` in float32, stored (B, M, N)."""
    Check("points_in_boxes_cpu").tensors(points=points, boxes=boxes)
    return points_in_boxes_mask(points.float(), boxes.float()).mT.contiguous().int().mT


def roipoint_pool3d(
    points: Tensor, point_features: Tensor, boxes3d: Tensor, num_sampled_points: int = 512
) -> tuple[Tensor, Tensor]:
    """`voxops.roipoint_pool3d`, with an int32 flag of 1 for each empty box in place of counts."""
    pooled, counts = _pool(points, point_features, boxes3d, num_sampled_points)
    return pooled, (counts == 0).int()


def box_iou_rotated(
    bboxes1: Tensor,
    bboxes2: Tensor,
    mode: str = "iou",
    aligned: bool = False,
    clockwise: bool = True,
) -> Tensor:
    """Of boxes (x, y, dx, dy, yaw). "iof" divides by the first one's area.

    `clockwise` is meant with y pointing down, so it is our own sense of yaw.
    """
    check = Check("box_iou_rotated")
    check_columns(check, 5, bboxes1=bboxes1, bboxes2=bboxes2)
    check.choice("mode", mode, ("iou", "iof"))
    if not clockwise:
        bboxes1, bboxes2 = turned_back(bboxes1), turned_back(bboxes2)
    return overlap_bev(bboxes1, bboxes2, mode, aligned)


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """(Na, Nb): the area that two boxes share, seen from above."""
    check_columns(Check("boxes_overlap_bev"), 7, boxes_a=boxes_a, boxes_b=boxes_b)
    return overlap_bev(boxes_a, boxes_b, "area")


def boxes_iou3d(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """(Na, Nb), where z is a box's centre."""
    return box_iou3d(boxes_a, boxes_b, origin="center")


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The kept indices, best first. Heights are ignored."""
    check_columns(Check("nms3d"), 7, boxes=boxes)
    return nms_bev(boxes, scores, iou_threshold)


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """`nms3d`, with yaws ignored too."""
    check_columns(Check("nms3d_normal"), 7, boxes=boxes)
    return nms_bev(unturned(boxes), scores, iou_threshold)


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
    kept = nms_bev(dets if clockwise else turned_back(dets), scores, iou_threshold, labels=labels)
    return torch.cat([dets[kept], scores[kept, None]], 1), kept


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    """The kernel of `mmcv._ext`, for (x1, y1, x2, y2). `offset` is added to widths and heights."""
    check_columns(Check("nms"), 4, boxes=boxes)
    corners = F.pad(boxes.detach().double(), (0, 1))  # a copy, with a yaw of 0
    corners[:, 2:4] += offset
    return nms_bev(from_corners(corners), scores, iou_threshold)
