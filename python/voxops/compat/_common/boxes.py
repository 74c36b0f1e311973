"""The calls on boxes that mmcv and DrivingSDK have alike. A box's z is its bottom."""

from torch import Tensor

from ..._checks import Check
from ...ops.boxes.box_iou import overlap_bev
from ...ops.boxes.nms_bev import nms_bev
from ...ops.boxes.points_in_boxes import points_in_boxes_mask
from ...ops.pooling.roipoint_pool3d import roipoint_pool3d as _pool
from .box_formats import as_boxes, negate_yaw, positive_sides, unsigned_sides, zero_yaw
from .casts import as_int, as_number, as_scores


def points_in_boxes_all(points: Tensor, boxes: Tensor) -> Tensor:
    """(B, N, M) int32: 1 where a point is in a box."""
    return points_in_boxes_mask(points, boxes).int()


def roipoint_pool3d(
    points: Tensor, point_features: Tensor, boxes3d: Tensor, num_sampled_points: int = 512
) -> tuple[Tensor, Tensor]:
    """`voxops.roipoint_pool3d`, with an int32 flag of 1 for each empty box in place of counts."""
    if isinstance(boxes3d, Tensor) and boxes3d.ndim > 3:
        boxes3d = boxes3d.flatten(1, -2)
    pooled, counts = _pool(points, point_features, boxes3d, as_int(num_sampled_points))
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
    a, b = map(positive_sides, as_boxes(check, 5, bboxes1=bboxes1, bboxes2=bboxes2))
    check.choice("mode", mode, ("iou", "iof"))
    if not clockwise:
        a, b = negate_yaw(a), negate_yaw(b)
    return overlap_bev(a, b[: a.shape[0]] if aligned else b, mode, bool(aligned))


def boxes_overlap_bev(boxes_a: Tensor, boxes_b: Tensor) -> Tensor:
    """(Na, Nb): the area that two boxes share, seen from above."""
    a, b = as_boxes(Check("boxes_overlap_bev"), 7, boxes_a=boxes_a, boxes_b=boxes_b)
    return overlap_bev(unsigned_sides(a), unsigned_sides(b), "area")


def nms3d(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The kept indices, best first. Heights are ignored."""
    (boxes,) = as_boxes(Check("nms3d"), 7, boxes=boxes)
    return _keep(positive_sides(boxes), scores, iou_threshold)


def nms3d_normal(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """`nms3d`, with yaws ignored too."""
    (boxes,) = as_boxes(Check("nms3d_normal"), 7, boxes=boxes)
    return _keep(zero_yaw(boxes), scores, iou_threshold)


def _keep(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """A column of scores gives a column of indices."""
    if isinstance(scores, Tensor) and scores.shape[1:] == (1,):
        return _keep(boxes, scores[:, 0], iou_threshold)[:, None]
    return nms_bev(boxes, as_scores(scores), as_number(iou_threshold))
